-- Each location's newest population by the deadline, from the first of $hubs that has one. A user's hub often adds
-- its table after its first rounds, which then take the earliest.
select location, first(population order by released_at > $deadline, list_position($hubs, hub),
                                           abs(epoch(released_at) - epoch($deadline::timestamptz)))
from populations
where list_contains($hubs, hub) and (released_at <= $deadline or list_contains($users_hubs::varchar[], hub))
group by location;

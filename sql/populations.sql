-- Each location's newest population by the deadline, from the first of $hubs that has one. The hubs in $reaching_back
-- may have added their table after their first rounds, which then take that first table.
select location, first(population order by released_at > $deadline, list_position($hubs, hub),
                                           abs(epoch(released_at) - epoch($deadline::timestamptz)))
from populations
join (select hub, min(released_at) as first_released_at from populations group by hub) using (hub)
where list_contains($hubs, hub)
  and (released_at <= $deadline or (list_contains($reaching_back::varchar[], hub) and released_at = first_released_at))
group by location;

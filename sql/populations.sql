-- Each location's newest population by the deadline, from the first of $hubs that has one.
select location, first(population order by list_position($hubs, hub), released_at desc)
from populations
where released_at <= $deadline and list_contains($hubs, hub)
group by location;

-- The newest sound release of each signal from each source by $deadline.
select source, signal, arg_max(release, released_at), epoch(max(released_at))
from releases
where set_aside_because is null and released_at <= $deadline
group by all
order by all;

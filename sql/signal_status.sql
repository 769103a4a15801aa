-- Each signal's sound releases: how many, and the time and source of the newest.
select signal, count(*), epoch(max(released_at)), first(source order by released_at desc, priority)
from releases
where set_aside_because is null
group by signal;

-- Each release that is set aside, whole or in part, newest first. `cells` is null for a whole one.
select source, signal, release, epoch(released_at) as seconds, null::bigint as cells, set_aside_because as reason
from releases
where set_aside_because is not null
union all
select source, signal, release, epoch(released_at), count(*), string_agg(distinct reason, '; ' order by reason)
from set_aside_cells semi join (from releases where set_aside_because is null) using (release)
group by source, signal, release, released_at
order by seconds desc, source, signal;

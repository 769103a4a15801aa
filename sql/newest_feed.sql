-- $signal up to $origin as published by $deadline, by the source that had its newest week.
with published as (
    from as_of($deadline) where signal = $signal and target_end_date <= $origin
),
sources as (
    select distinct source, priority from releases where signal = $signal
)
select source, min(priority) as priority, target_end_date, location, value
from published join sources using (source)
where source = (select first(source order by target_end_date desc, priority) from published join sources using (source))
group by all
order by target_end_date, location;

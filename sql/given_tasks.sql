-- Each task among `given_rows` of quantiles, with those of the $levels that it lacks.
with tasks as (
    select model::varchar as model, target::varchar as target, reference_date::date as reference_date,
           horizon::integer as horizon, location::varchar as location,
           count(*) as row_count, list(round(try_cast(output_type_id::varchar as double), 6)) as levels
    from given_rows
    group by all
)
select * exclude (levels), [level for level in $levels if not list_contains(levels, level)] as lacking,
       list_unique(levels) < list_count(levels) as has_repeats
from tasks
order by model, target, reference_date, horizon, location;

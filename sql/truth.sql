-- What forecasts are scored against, as published, with no mask: of each of $whole_hubs, its last release by
-- $truth_at; and of other targets the newest values in the other hubs and the user's tables, whose releases may hold
-- changes only.
with of_hubs as (
    select signal, source, max(released_at) as released_at
    from releases
    where list_contains($whole_hubs::varchar[], source) and set_aside_because is null and released_at <= $truth_at
    group by all
),
in_season as not materialized (
    from observations where target_end_date between $first_week and $last_week
)
select signal as target, location, target_end_date, value as observed
from (
    select signal, location, target_end_date, value from in_season semi join of_hubs using (signal, source, released_at)
    union all
    select signal, location, target_end_date, first(value order by priority, released_at desc)
    from in_season anti join of_hubs using (signal)
    where (priority = 0 or priority >= $first_own_priority) and released_at <= $truth_at
      and list_contains($targets, signal)
    group by all
)
where value is not null
order by all;

-- The cells of a panel, by position on its axes.
--
-- A training panel sets $borrow_until. A source with no release of a signal by the deadline then lends its
-- earliest release, for weeks up to that date which nothing published by the deadline covers.
with published as (
    select signal, location, target_end_date, value from as_of($deadline)
),
first_releases as (
    select source, signal, min(released_at) as released_at
    from releases
    where set_aside_because is null
    group by all
    having min(released_at) > $deadline
),
borrowed as (
    select signal, location, target_end_date, arg_min(value, priority) as value
    from revisions
    semi join first_releases using (source, signal, released_at)
    anti join published using (signal, location, target_end_date)
    where target_end_date <= $borrow_until::date
    group by all
)
select ($last_week::date - target_end_date) // 7 as weeks_back, signal_index as signal, location_index as location,
       value, borrowed
from (select *, false as borrowed from published union all select *, true from borrowed)
join signal_axis using (signal) join location_axis using (location)
where target_end_date between $first_week and $last_week;

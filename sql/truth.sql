-- What forecasts are scored against: each hub's last release by $truth_at, as published, with no mask.
select signal as target, location, target_end_date, value as observed
from observations
semi join (
    select signal, source, max(released_at) as released_at
    from releases
    where priority = 0 and set_aside_because is null and released_at <= $truth_at
    group by all
) using (signal, source, released_at)
where value is not null and target_end_date between $first_week and $last_week
order by all;

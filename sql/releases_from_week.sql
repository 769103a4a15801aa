-- Each release of $signal, and whether it came at or after $moment or the first release that had $week.
select release, source, released_at >= (
    select least(min(released_at), $moment) from observations
    where signal = $signal and target_end_date >= $week and value is not null
)
from releases
where signal = $signal;

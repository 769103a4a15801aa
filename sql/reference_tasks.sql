-- The tasks on which models are compared, with the reference's scores. Reads `reference`.
-- A task is near a peak if its week is within two of its location's highest scored week of the season.
select season, target, reference_date, horizon, location, observed,
       wis as reference_wis, log_wis as reference_log_wis,
       abs(week - first(week) over (partition by season, target, location order by observed desc, week)) <= 14
           as is_near_peak
from (select *, reference_date + 7 * horizon as week from reference)
order by season, target, reference_date, horizon, location;

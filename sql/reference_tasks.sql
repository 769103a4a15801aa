-- The tasks on which models are compared, with the reference's scores. Reads `reference`.
--
-- A task's phase is that of its week in its location's scored values. Within two weeks of the season's highest, it is
-- the peak. Otherwise the mean of the week and the two after it is set against that of the week and the two before: a
-- tenth apart, or about 5% a week, is a rise or a fall. So a second wave rises too.
with tasks as (select *, reference_date + 7 * horizon as week from reference),
weeks as (
    select season, target, location, week,
           abs(week - first(week) over (series order by observed desc, week)) <= 14 as is_near_peak,
           avg(observed) over (series order by week range between interval 14 days preceding and current row) as before,
           avg(observed) over (series order by week range between current row and interval 14 days following) as after
    from (select distinct season, target, location, week, observed from tasks)
    window series as (partition by season, target, location)
)
select season, target, reference_date, horizon, location, observed,
       wis as reference_wis, log_wis as reference_log_wis, is_near_peak,
       case when is_near_peak then 'peak' when after > 1.1 * before then 'rising'
            when before > 1.1 * after then 'falling' else 'level' end as phase
from tasks join weeks using (season, target, location, week)
order by season, target, reference_date, horizon, location;

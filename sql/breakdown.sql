-- The ratio of summed log WIS on the states' matched tasks: at each horizon, and for the weeks near a peak.
-- Reads `scores` and `reference`. A peak is a location's highest scored week of the season.
with matched as (
    select s.model, season, target, horizon, s.log_wis, r.log_wis as reference_log_wis,
           abs(r.week - r.peak_week) <= 14 as is_near_peak
    from (
        select *, reference_date + 7 * horizon as week,
               first(week) over (partition by season, target, location order by observed desc, week) as peak_week
        from reference
    ) as r
    join scores as s using (season, target, reference_date, horizon, location)
    where location <> $national
)
select model, season, target, 'horizon ' || horizon as part, sum(log_wis) / nullif(sum(reference_log_wis), 0) as ratio
from matched
group by all
union all
select model, season, target, 'near peak', sum(log_wis) / nullif(sum(reference_log_wis), 0)
from matched
where is_near_peak
group by all
order by all;

-- How often the final value was at or below each quantile, and inside each central interval, on the states' tasks
-- that were scored. Reads `candidates`, `shown_scores` and `reference`.
with scored as (
    select model, target, reference_date::date as reference_date, horizon, location, observed
    from shown_scores semi join reference using (season, target, reference_date, horizon, location)
    where location <> $national
),
shares as (
    select model, target, round(try_cast(output_type_id as double), 6) as level,
           avg((observed <= value)::integer) as at_or_below, avg((observed < value)::integer) as below
    from candidates join scored using (model, target, reference_date, horizon, location)
    where output_type = 'quantile'
    group by all
)
-- Quantiles do not cross, so the share inside an interval is a difference of two shares.
select model, target,
       list(upper.level order by upper.level) as levels,
       list(round(upper.at_or_below, 4) order by upper.level) as at_or_below,
       list(round(upper.level - lower.level, 6) order by upper.level) filter (upper.level > 0.5) as widths,
       list(round(upper.at_or_below - lower.below, 4) order by upper.level) filter (upper.level > 0.5) as inside
from shares as upper join shares as lower using (model, target)
where abs(upper.level + lower.level - 1) < 1e-9
group by model, target
order by model, target;

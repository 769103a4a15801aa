-- How often the final value was at or below each quantile, and inside each central interval.
-- Reads `candidates` and `compared_tasks`, which has the tasks that count and their `observed` values.
with shares as (
    select model, target, round(try_cast(output_type_id as double), 6) as level,
           sum(at_or_below) / sum(tasks) as at_or_below, sum(below) / sum(tasks) as below
    from (
        -- Counted by the level's spelling first, so that it is read as a number once, and not in every row.
        select model, target, output_type_id, count(value) as tasks,
               count(*) filter (observed <= value) as at_or_below, count(*) filter (observed < value) as below
        from candidates join compared_tasks using (model, target, reference_date, horizon, location)
        where output_type = 'quantile' and reference_date between $first_round and $last_round
        group by all
    )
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

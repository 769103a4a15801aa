-- Scores each forecast task that has every quantile level and an observation.
-- Reads `candidates` (model, then the hubverse columns) and `scored_truth`, whose `scale` takes a value to the hub's
-- unit. Logs are taken in that unit: the log of 1 plus a small proportion would be the proportion again.
--
-- WIS is twice the mean pinball loss. Its dispersion is what it would be had the median come true;
-- the rest is overprediction if the median was too high, and underprediction otherwise.
with quantiles as (
    select model, target, reference_date, horizon, location, observed, value, scale,
           round(try_cast(output_type_id as double), 6) as level
    from candidates
    join scored_truth using (target, location)
    where output_type = 'quantile' and target_end_date = reference_date + 7 * horizon
      and horizon in (select unnest($horizons)) and reference_date in (select unnest($reference_dates))
),
tasks as (
    select model, target, reference_date, horizon, location, observed,
           max(value) filter (level = 0.5) as median,
           2 * avg((level - (observed < value)::integer) * (observed - value)) as wis,
           2 * avg((level - (observed < value)::integer) * (ln(1 + scale * observed) - ln(1 + scale * value))) as log_wis,
           2 * avg(width_weight * value) as dispersion,
           2 * avg(width_weight * ln(1 + scale * value)) as log_dispersion,
           observed between max(value) filter (level = 0.25) and max(value) filter (level = 0.75) as in_50,
           observed between max(value) filter (level = 0.025) and max(value) filter (level = 0.975) as in_95
    from (
        select *, case when level < 0.5 then -level when level > 0.5 then 1 - level else 0 end as width_weight
        from quantiles
        where level in (select unnest($levels))
    )
    group by model, target, reference_date, horizon, location, observed
    having count(value) = len($levels) and abs(avg(level) - 0.5) < 1e-9
)
select *,
       if(median > observed, wis - dispersion, 0) as overprediction,
       if(median > observed, 0, wis - dispersion) as underprediction,
       if(median > observed, log_wis - log_dispersion, 0) as log_overprediction,
       if(median > observed, 0, log_wis - log_dispersion) as log_underprediction
from tasks;

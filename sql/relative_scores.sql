-- Each model against the reference, on the reference's tasks that the model also forecast.
-- Reads `scores` (task scores, with a season) and `reference` (the same, of the hubs' ensembles).
with places as (
    select models.model, season, target, location, location <> $national as is_state,
           count(*) as tasks, count(s.wis) as matched,
           sum(s.wis) as wis, sum(r.wis) filter (s.wis is not null) as reference_wis,
           sum(s.log_wis) as log_wis, sum(r.log_wis) filter (s.wis is not null) as reference_log_wis,
           sum(s.dispersion) as dispersion,
           sum(s.overprediction) as overprediction,
           sum(s.underprediction) as underprediction,
           sum(s.log_dispersion) as log_dispersion,
           sum(s.log_overprediction) as log_overprediction,
           sum(s.log_underprediction) as log_underprediction,
           sum(s.in_50::double) as in_50, sum(s.in_95::double) as in_95
    from (select * exclude (model) from reference) as r
    join (select distinct model, season from scores) as models using (season)
    left join scores as s using (model, season, target, reference_date, horizon, location)
    group by all
)
select model, season, target,
       sum(tasks)::integer as tasks,
       sum(tasks - matched)::integer as missing,
       (1 - $national_weight) * avg(wis / nullif(reference_wis, 0)) filter (is_state)
           + if($national = '', 0, $national_weight * avg(wis / nullif(reference_wis, 0)) filter (not is_state))
           as relative,
       sum(log_wis) filter (is_state) / nullif(sum(reference_log_wis) filter (is_state), 0) as log_relative,
       -- Means over the states' matched tasks.
       sum(columns('^(log_)?(wis|dispersion|overprediction|underprediction)$')) filter (is_state)
           / sum(matched) filter (is_state) as "\0",
       sum(in_50) filter (is_state) / sum(matched) filter (is_state) as coverage_50,
       sum(in_95) filter (is_state) / sum(matched) filter (is_state) as coverage_95
from places
group by model, season, target
order by model, season, target;

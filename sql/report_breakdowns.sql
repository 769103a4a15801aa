-- WIS over the reference's on matched tasks, by horizon, round and location, and its parts on the same footing.
-- The nation counts only as a location of its own. Reads `shown_scores` and `reference`.
with matched as (
    select s.*, r.wis as reference_wis, r.log_wis as reference_log_wis
    from shown_scores as s join reference as r using (season, target, reference_date, horizon, location)
),
cuts as (
    select *, 'location' as cut, location as key from matched
    union all select *, 'horizon', horizon::varchar from matched where location <> $national
    union all select *, 'round', reference_date::date::varchar from matched where location <> $national
    union all select *, 'all', '' from matched where location <> $national
),
ratios as (
    select model, target, cut, key,
           sum(columns('^(wis|dispersion|overprediction|underprediction)$')) / nullif(sum(reference_wis), 0) as "\0",
           sum(columns('^log_.*')) / nullif(sum(reference_log_wis), 0) as "\0"
    from cuts
    group by model, target, cut, key
)
select model, target, cut,
       list(key order by key) as keys,
       list(round(columns('^(log_)?(wis|dispersion|overprediction|underprediction)$'), 4) order by key) as "\0"
from ratios
group by model, target, cut
order by model, target, cut;

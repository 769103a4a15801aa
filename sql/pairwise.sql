-- The CDC's relative WIS, on the states' tasks. A model's skill is the geometric mean of its ratios to every
-- model, itself included, each taken on the tasks that the two share. That is then divided by the baseline's.
-- Reads `scores` (with a role) and `reference`.
with states as (
    from scores semi join reference using (season, target, reference_date, horizon, location)
    where not list_contains($national::varchar[], location)
),
ratios as (
    select season, target, a.model, a.role, b.role as rival_role, a.model = b.model as is_itself, count(*) as shared,
           sum(a.wis) / nullif(sum(b.wis), 0) as ratio, sum(a.log_wis) / nullif(sum(b.log_wis), 0) as log_ratio
    from states as a join states as b using (season, target, reference_date, horizon, location)
    group by season, target, a.model, a.role, b.model, b.role
),
skills as (
    select season, target, model, role,
           max(shared) filter (is_itself) as tasks,
           count(*) filter (not is_itself) as rivals,
           exp(avg(ln(ratio)) filter (ratio > 0)) as skill,
           exp(avg(ln(log_ratio)) filter (log_ratio > 0)) as log_skill
    from ratios
    group by all
)
select season, target, model, role, tasks, rivals,
       if(rivals > 0, skill / max(skill) filter (role = 'baseline') over same_target, null) as pairwise,
       if(rivals > 0, log_skill / max(log_skill) filter (role = 'baseline') over same_target, null) as log_pairwise
from skills
window same_target as (partition by season, target)
order by season, target, log_pairwise, model;

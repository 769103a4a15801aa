-- What each earlier round saw of its newest weeks. `past_rounds` has (signal, origin, deadline).
-- A report counts only if it came from the source that supplies the value now: the difference between two
-- sources, such as rounding, is not a revision. Nor is a value that was only assumed to be out a report.
with asked as (
    select signal, origin, least(deadline, $deadline) as deadline, age,
           origin - 7 * age::integer as target_end_date
    from past_rounds, range($ages) as ages(age)
),
seen as (
    select signal, origin, age, location, target_end_date,
           arg_min(value, priority) as value, arg_min(source, priority) as source
    from asked join revisions using (signal, target_end_date)
    where released_at <= deadline and deadline < superseded_at and not is_assumed
      and list_contains($locations, location)
    group by all
)
select ($last_week::date - origin) // 7 as weeks_back,
       list_position($signals, signal) - 1 as signal,
       list_position($locations, location) - 1 as location,
       age, value
from seen semi join as_of($deadline) using (signal, location, target_end_date, source);

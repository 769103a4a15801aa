-- What each earlier round saw of its newest weeks. `past_rounds` has (signal, origin, deadline).
-- A report counts only if it came from the source that supplies the value now: the difference between two
-- sources, such as rounding, is not a revision. Nor is a value that was only assumed to be out a report.
--
-- It gives a million cells for some hundreds of locations, so it works on small numbers, and never groups the cells.
with asked as materialized (
    select signal_index::smallint as signal, least(deadline, $deadline) as deadline, age::smallint as age,
           (($last_week::date - origin) // 7)::smallint as weeks_back, origin - 7 * age::integer as target_end_date
    from past_rounds join signal_axis using (signal), range($ages) as ages(age)
),
recent as materialized (
    select signal_index::smallint as signal, location_index::integer as location, target_end_date,
           priority, released_at, superseded_at, value, is_assumed
    from revisions join signal_axis using (signal) join location_axis using (location)
    where released_at <= $deadline and target_end_date > $first_origin::date - 7 * $ages::integer
),
suppliers as (
    select signal, location, target_end_date, min(priority) as supplier
    from recent
    where $deadline < superseded_at
    group by all
),
reports as materialized (
    select * exclude (priority, supplier, is_assumed), priority < supplier as outranks
    from recent join suppliers using (signal, location, target_end_date)
    where priority <= supplier and not is_assumed
),
seen as not materialized (
    select weeks_back, signal, location, age, value, outranks
    from reports join asked using (signal, target_end_date)
    where released_at <= deadline and deadline < superseded_at
)
select weeks_back, signal, location, age, value::float as value
from (from seen where not outranks) anti join (from seen where outranks) using (weeks_back, signal, location, age);

-- What each earlier round saw of its newest weeks. `past_rounds` has (signal, origin, deadline).
-- A report counts only if it came from the source that supplies the value now: the difference between two
-- sources, such as rounding, is not a revision. Nor is a value that was only assumed to be out a report.
with asked as (
    select signal, signal_index, least(deadline, $deadline) as deadline, age,
           ($last_week::date - origin) // 7 as weeks_back, origin - 7 * age::integer as target_end_date
    from past_rounds join signal_axis using (signal), range($ages) as ages(age)
),
recent as (
    from revisions join location_axis using (location)
    where released_at <= $deadline and target_end_date > $first_origin::date - 7 * $ages::integer
),
suppliers as (
    select signal, location_index, target_end_date, arg_min(source, priority) as supplier
    from recent
    where $deadline < superseded_at
    group by all
)
select weeks_back, signal_index as signal, location_index as location, age, arg_min(value, priority) as value
from asked join recent using (signal, target_end_date) join suppliers using (signal, location_index, target_end_date)
where released_at <= deadline and deadline < superseded_at and not is_assumed
group by weeks_back, signal_index, location_index, age, supplier
having arg_min(source, priority) = supplier;

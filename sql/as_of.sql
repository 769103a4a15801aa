-- What was published by an instant. A hub's own data comes first; other sources fill what it lacks.
create macro as_of(deadline) as table
select signal, location, target_end_date,
       arg_min(value, priority) as value,
       arg_min(source, priority) as source,
       arg_min(released_at, priority) as released_at
from revisions
where released_at <= deadline and deadline < superseded_at
group by signal, location, target_end_date;

-- The locations whose history $source has sent on another scale ever since some release, and that release's time.
with last_believed as (
    select location, max(released_at) as believed_at from observations
    where source = $source and signal = $signal
    group by all
)
select location, epoch(min(released_at))
from set_aside_cells join last_believed using (location)
where source = $source and signal = $signal and is_rescaled and released_at > believed_at
group by all;

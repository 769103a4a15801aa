-- Each value of one signal, with the span in which it stood and what its source says of that week now.
-- The preferred source comes last, so that it overwrites the others.
select list_position($locations, location) - 1 as location, target_end_date, value,
       epoch(released_at) as released,
       if(isfinite(superseded_at), epoch(superseded_at), 'infinity'::double) as superseded,
       arg_max(value, released_at) over (partition by source, location, target_end_date) as settled
from revisions
where signal = $signal and list_contains($locations, location)
order by priority desc;

-- Each value of one signal, with the span in which it stood and what its source says of that week now.
-- The preferred source comes last, so that it overwrites the others.
select location_index as location, target_end_date, value,
       epoch(released_at) as released,
       if(isfinite(superseded_at), epoch(superseded_at), 'infinity'::double) as superseded,
       arg_max(value, released_at) over (partition by source, location, target_end_date) as settled
from revisions join location_axis using (location)
where signal = $signal
order by priority desc;

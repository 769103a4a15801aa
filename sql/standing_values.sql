-- What $source last said of each cell of $signal.
select target_end_date, location, arg_max_null(value, released_at) as value
from observations
where source = $source and signal = $signal
group by all;

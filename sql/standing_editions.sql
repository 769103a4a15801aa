-- What $source last said of each cell of $signal, and the edition in which it did.
select target_end_date, location, arg_max_null(value, released_at) as value, arg_max(edition, released_at) as edition
from observations join (select source, signal, released_at, edition from releases where set_aside_because is null)
    using (source, signal, released_at)
where source = $source and signal = $signal
group by all
order by target_end_date, location;

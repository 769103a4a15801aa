-- The sources and signals whose newest release is set aside as a whole.
select source, signal, reason from set_aside_at(timestamptz 'infinity') where cells is null order by all;

-- The sources and signals whose newest release is set aside.
select source, signal, set_aside_because
from releases
qualify row_number() over (partition by source, signal order by released_at desc, set_aside_because nulls last) = 1
    and set_aside_because is not null
order by all;

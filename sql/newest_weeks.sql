-- When each week of each signal first appeared.
select signal, target_end_date, epoch(min(released_at)) as first_released_at
from revisions
group by all
order by all;

-- Each instant at which values were published or superseded, with a hash of them. Two archives whose rows here agree
-- up to a deadline show a round the same.
with spans as (
    select released_at, superseded_at,
           sum(hash(source, priority, signal, location, target_end_date, value, is_assumed, released_at)) as hashed
    from revisions
    group by all
)
select epoch(instant), sum(hashed)
from (select released_at as instant, hashed from spans union all select superseded_at, -hashed from spans)
where isfinite(instant)
group by instant
order by instant;

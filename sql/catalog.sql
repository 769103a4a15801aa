-- The views that `warehouse.duckdb` offers over the stored Parquet files.

-- One row for each release of each signal. `priority` 0 is a hub's own target data.
-- One that a later ingest found to be misread is set aside. One that the user has accepted in overrides.toml is not.
create view releases as
select releases.* replace (
    if(release in (from stored.accepted), null, coalesce(set_aside_because, reason)) as set_aside_because)
from stored.releases
left join (select release, min(reason) as reason from stored.withdrawals group by all) using (release);

-- Each release's rows. One that the user has accepted gets back those that were taken out as rescaled.
create view stored.cells as
with of_accepted as (
    from (
        from stored.observations
        union all
        select release, location, target_end_date, value from stored.set_aside_cells where is_rescaled
    )
    where release in (from stored.accepted)
      and not starts_with(location, '?') and target_end_date is not null and coalesce(value, 0) between 0 and 1e12
    qualify count(*) over (partition by release, location, target_end_date) = 1
)
from stored.observations where release not in (from stored.accepted) union all from of_accepted;

-- Every value that was not set aside. A null value was published as missing.
create view observations as
select signal, source, priority, released_at, location, target_end_date, value
from stored.cells join releases using (release)
where set_aside_because is null;

-- The rows that were taken out of a release, each with its reason.
create view set_aside_cells as
select signal, source, released_at, cells.*
from stored.set_aside_cells as cells join stored.releases using (release)
where not (is_rescaled and release in (from stored.accepted));

-- What is set aside of each source's newest release by an instant: all of it, where `cells` is null, or some cells.
-- A rewritten old edition is nobody's newest.
create macro set_aside_at(instant) as table
with newest as (
    from releases
    where released_at <= instant
    qualify row_number() over (
        partition by source, signal order by edition desc, released_at desc, set_aside_because nulls first) = 1
)
select source, signal, release, released_at, set_aside_because as reason, null::bigint as cells, null::date as newest_week,
       row_count > 0 as can_be_accepted
from newest
where set_aside_because is not null
union all
select source, signal, release, released_at, reason, count(*), max(target_end_date), is_rescaled
from set_aside_cells semi join (from newest where set_aside_because is null) using (release)
group by source, signal, release, released_at, reason, is_rescaled;

-- One row each time that a source changed a value. A value stands until a later release of its source
-- has a row for the same week and location, so a release that drops old weeks erases nothing.
--
-- Nearly all rows repeat the release before, and sorting them would take most of an ingest. So each value first gets
-- a bit for each release that has it, in pages of 62 releases, and only the first release of each run of bits is kept.
create macro published_between(first_week, last_week) as table
with numbered as (
    select *, dense_rank() over (order by signal, source, number // 62) as page, 1::bigint << number % 62 as bit
    from (
        select *, row_number() over (partition by signal, source order by released_at) - 1 as number
        from releases
        where set_aside_because is null
    )
),
runs as (
    select page, location, target_end_date, value, bit_or(bit) & ~(bit_or(bit) << 1) as starts
    from stored.cells join numbered using (release)
    where target_end_date between first_week and last_week
    group by all
),
changes as (
    select signal, source, priority, released_at, location, target_end_date, value
    from runs join numbered using (page)
    where starts & bit <> 0
    qualify value is distinct from lag(value) over (
        partition by signal, source, location, target_end_date order by released_at)
)
select *, lead(released_at, 1, timestamptz 'infinity') over (
        partition by signal, source, location, target_end_date order by released_at) as superseded_at
from changes
qualify value is not null;

-- For a table without release dates, a week that no export showed in time for its first round is assumed to have
-- come out when its lag and its timetable imply, with its newest value. That stands until the next export.
create macro assumed_between(first_week, last_week) as table
with lags as (
    select source, signal, first(lag order by reading desc) as lag from stored.assumed_lags group by all
),
times as (
    from (
        from stored.assumed_times
        union all by name
        select distinct source, 0 as reading, usual_times.* from lags, stored.usual_times
    )
    qualify row_number() over (partition by source order by reading desc) = 1
),
cells as (
    select signal, source, priority, location, target_end_date,
           first(value order by released_at desc) as value, min(released_at) as first_seen,
           timezone(zone, target_end_date + 7 * lag + due_after) as due,
           timezone(zone, target_end_date + 7 * lag + late_after) as late
    from observations join lags using (source, signal) join times using (source)
    where lag is not null and target_end_date between first_week and last_week
    group by signal, source, priority, location, target_end_date, lag, zone, due_after, late_after
)
select cells.signal, cells.source, priority, due as released_at, location, target_end_date, value,
       exports.released_at as superseded_at
from cells asof join (select source, signal, released_at from releases where set_aside_because is null) as exports
    on cells.source = exports.source and cells.signal = exports.signal and exports.released_at > due
where value is not null and least(first_seen, exports.released_at) > late;

create macro revisions_between(first_week, last_week) as table
select *, false as is_assumed from published_between(first_week, last_week)
union all by name
select *, true as is_assumed from assumed_between(first_week, last_week);

create view revisions as from revisions_between(date '-infinity', date 'infinity');

-- The newest readable version of each hub model's files, without sample paths.
create view hub_forecasts as
select hub, model, role, committed_at, rows.* exclude (file)
from stored.forecast_rows as rows
join (
    from stored.forecast_files
    where set_aside_because is null
    qualify row_number() over (partition by hub, path order by committed_at desc, file) = 1
) using (file);

create view hub_documents as from stored.hub_documents;

create view populations as from stored.populations;

-- The views that `warehouse.duckdb` offers over the stored Parquet files.

-- One row for each release of each signal. `priority` 0 is a hub's own target data.
create view releases as from stored.releases;

-- Every value of every release that was not set aside. A null value was published as missing.
create view observations as
select signal, source, priority, released_at, location, target_end_date, value
from stored.observations join stored.releases using (release)
where set_aside_because is null;

-- One row each time that a source changed a value. A value stands until a later release of its source
-- has a row for the same week and location, so a release that drops old weeks erases nothing.
create macro published_between(first_week, last_week) as table
with changes as (
    from observations
    where target_end_date between first_week and last_week
    qualify value is distinct from lag(value) over (
        partition by signal, source, location, target_end_date order by released_at)
)
select *, lead(released_at, 1, timestamptz 'infinity') over (
        partition by signal, source, location, target_end_date order by released_at) as superseded_at
from changes
qualify value is not null;

-- For a table without release dates, a week that no export showed in time for its first round is assumed to have
-- come out on the Wednesday that its lag implies, with its newest value. That stands until the next export.
create macro assumed_between(first_week, last_week) as table
with lags as (
    select source, signal, first(lag order by reading desc) as lag from stored.assumed_lags group by all
),
cells as (
    select signal, source, priority, location, target_end_date,
           first(value order by released_at desc) as value, min(released_at) as first_seen,
           timezone('America/New_York', target_end_date + 7 * lag + 4 + time '12:00') as due
    from observations join lags using (source, signal)
    where lag is not null and target_end_date between first_week and last_week
    group by signal, source, priority, location, target_end_date, lag
)
select cells.signal, cells.source, priority, due as released_at, location, target_end_date, value,
       exports.released_at as superseded_at
from cells asof join (select source, signal, released_at from releases where set_aside_because is null) as exports
    on cells.source = exports.source and cells.signal = exports.signal and exports.released_at > due
where value is not null and least(first_seen, exports.released_at) > due + interval 83 hours; -- Saturday, 23:00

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

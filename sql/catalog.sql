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
create macro revisions_between(first_week, last_week) as table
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

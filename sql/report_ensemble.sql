-- Some quantiles of the hubs' ensembles, by position on the given axes.
select * from (
    select list_position($targets, target) - 1 as target,
           location_index as location,
           list_position($reference_dates, reference_date) - 1 as round,
           list_position($horizons, horizon) - 1 as horizon,
           list_position($levels, round(try_cast(output_type_id as double), 6)) - 1 as level,
           value
    from hub_forecasts join location_axis using (location)
    where role = 'ensemble' and output_type = 'quantile' and reference_date in (select unnest($reference_dates))
)
where columns(*) is not null;

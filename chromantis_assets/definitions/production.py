"""The weekly submission."""

import dagster as dg

from chromantis_assets.definitions import automation, release, release_fits, weekly

defs = dg.Definitions(
    assets=[release.release, weekly.production_forecast, weekly.production_hub_files, weekly.submission_scores],
    jobs=[automation.forecast_job, automation.wednesday_job, automation.ingest_job, release_fits.fit_job],
    schedules=[automation.wednesday_afternoon],
    sensors=[automation.source_poll, automation.new_data, automation.deadline_watch],
)

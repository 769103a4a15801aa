"""The Dagster code location. An asset parses its partitions, calls one stage and records metadata."""

import os
import warnings

import dagster as dg

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
warnings.filterwarnings("ignore", category=dg.BetaWarning)
warnings.filterwarnings("ignore", category=dg.PreviewWarning)

from chromantis_assets.definitions import data, executors, models, production, report, results, sensors  # noqa: E402
from chromantis_assets.definitions.abandoned_runs import abandoned_runs  # noqa: E402
from chromantis_assets.definitions.resources import HomeResource  # noqa: E402
from chromantis_assets.definitions.study_backfills import backfill_study  # noqa: E402
from chromantis_assets.definitions.this_week import this_week  # noqa: E402

defs = dg.Definitions.merge(
    dg.Definitions(
        assets=dg.load_assets_from_modules([data, models, results], include_specs=True),
        asset_checks=[data.newest_releases_are_sound],
        jobs=[backfill_study, this_week],
        sensors=[sensors.recipe_partitions, sensors.home_changes, abandoned_runs],
        resources={"home": HomeResource()},
        executor=executors.executor(),
    ),
    production.defs,
    report.defs,
)

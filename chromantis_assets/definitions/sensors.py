"""The sensor that keeps the web UI's lists of partitions up to date."""

from datetime import UTC, datetime

import dagster as dg

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.study_backfills import registered_studies
from chromantis_assets.production.watch import watching


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def recipe_partitions(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Gives every built-in recipe, and every file in the home's recipes/ folder, its fold keys.

    It also lists the rounds and the registered studies, which the command line cannot add to a cluster's instance.
    """
    with watching(home.locate(), datetime.now(UTC)) as located:
        partitions.register(context.instance, partitions.named_recipes_keys(located))
        partitions.register_rounds(context.instance, located)
        partitions.add(context.instance, "study", registered_studies(located))
    return dg.SkipReason("This sensor only adds partitions.")

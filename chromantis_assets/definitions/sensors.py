import dagster as dg

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.study_backfills import registered_studies


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def recipe_partitions(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Gives every built-in recipe, and every file in the home's recipes/ folder, its fold keys.

    It also lists the registered studies, which the command line cannot add to a cluster's instance.
    """
    partitions.register(context.instance, partitions.named_recipes_keys(home.locate()))
    partitions.add(context.instance, "study", registered_studies(home.locate()))
    return dg.SkipReason("This sensor only adds partitions.")

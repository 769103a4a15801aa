"""The sensors that keep the web UI true to the home. Neither starts a run."""

import json
from datetime import UTC, datetime

import dagster as dg

from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.descriptions import described
from chromantis_assets.definitions.ledger import Ledger
from chromantis_assets.definitions.mistyped_keys import remove_mistyped_keys
from chromantis_assets.definitions.outside_work import catch_up_folds, observe_edits
from chromantis_assets.definitions.release import catch_up_release
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.stored_data import catch_up_sources
from chromantis_assets.production.last_good import last_good_files
from chromantis_assets.production.watch import watching
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.store import Store


@described(dg.sensor, minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def recipe_partitions(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Gives every built-in recipe, and every file in the home's recipes/ folder, its fold keys.

    It also lists the rounds and the registered studies, and removes mistyped keys: each tick says which, and why.
    """
    with watching(home.locate(), datetime.now(UTC)) as located:
        partitions.register(context.instance, partitions.named_recipes_keys(located))
        partitions.register_rounds(context.instance, located)
        partitions.add(context.instance, "study", partitions.registered_studies(located))
        has_data = Store(located).files("inputs_read")
        removed = remove_mistyped_keys(context.instance, Workspace.open(located)) if has_data else []
    return dg.SkipReason(" ".join(removed) or "The lists of partitions are up to date.")


@described(dg.sensor, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def home_changes(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
    """Records what changed without a run: edited recipes and families, and what the Python API fitted or scored."""
    with last_good_files(home.locate()):
        located = Home(home.locate().path)
        if not Store(located).files("inputs_read"):
            return dg.SkipReason("The home has no data yet.")
        # Its own workspace, so that the panels which it builds do not stay in the server's memory.
        ledger, workspace = Ledger(context.instance), Workspace(located, Workspace.open(located).state)
        recipes_seen, folds_since = json.loads(context.cursor) if context.cursor else (None, 0)
        catch_up_sources(ledger, workspace)
        recipes_seen = observe_edits(ledger, workspace, recipes_seen)
        folds_since = catch_up_folds(ledger, workspace, folds_since)
        catch_up_release(ledger, located)
    context.update_cursor(json.dumps([recipes_seen, folds_since]))
    return dg.SkipReason("This sensor starts no runs.")

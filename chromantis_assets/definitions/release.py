"""The asset `release`, which makes and manages the pinned fits that production uses."""

from datetime import date
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from chromantis_assets.definitions.ledger import Events, Ledger, Result
from chromantis_assets.definitions.lineage import declared
from chromantis_assets.definitions.release_fits import ReleaseFits
from chromantis_assets.definitions.resources import HomeResource
from chromantis_assets.definitions.steps import step
from chromantis_assets.production.comparison import compare
from chromantis_assets.production.fitting import Blueprint, newest_round_with_data
from chromantis_assets.production.releases import Releases
from chromantis_assets.reports.submission_text import describe_releases, plain_table
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import round_named


class ReleaseConfig(dg.Config):
    """What to do with the releases. The actions are those of `chromantis release`."""

    action: Literal["create", "list", "compare", "promote", "rollback", "roll_back"] = Field(
        default="create", description="As in `chromantis release`. Stored runs may say roll_back, which is rollback."
    )
    name: str | None = Field(default=None, description="The release to promote, or to compare.")
    against: str | None = Field(
        default=None, description="The release to compare it with. By default, the current one."
    )
    recipe: str | None = Field(
        default=None, description="The recipe to fit. By default, the settings' production recipe."
    )
    seeds: int | None = Field(default=None, description="How many to fit. By default, as many as each recipe asks for.")
    view: str | None = Field(
        default=None, description="Refuse to create it unless every recipe is ranked in this view."
    )
    reference_date: str | None = Field(
        default=None, description="The round to fit as of, or to compare on. By default, the newest with data."
    )
    promote: bool = Field(default=False, description="Make the new release the current one. The first always is.")


@dg.asset(group_name="production", **declared("release"))
@step
def release(context: dg.AssetExecutionContext, config: ReleaseConfig, home: HomeResource) -> Events:
    """The pinned fits that production uses, made by `forecasters`. Choose another `action` to manage them."""
    releases, metadata = Releases(home.locate()), dict[str, Any]()
    if config.action == "create":
        metadata = _create(context, config, home)
        if config.promote or not releases.current:
            releases.promote(metadata["created"])
    elif config.action == "promote":
        releases.promote(config.name or "")
    elif config.action in ("rollback", "roll_back"):
        releases.roll_back()
    elif config.action == "compare":
        pair = releases[config.against or releases.current or ""], releases[config.name or ""]
        differences = compare(home.workspace(), *pair, _round(config, home))
        metadata["comparison"] = dg.MetadataValue.md(plain_table(differences, "github"))
    yield from Ledger(context.instance).finish(context, [_result(home.locate(), metadata)])


def _round(config: ReleaseConfig, home: HomeResource) -> date:
    return round_named(config.reference_date) if config.reference_date else newest_round_with_data(home.workspace())


def _create(context: dg.AssetExecutionContext, config: ReleaseConfig, home: HomeResource) -> dict[str, Any]:
    day = _round(config, home)
    blueprint = Blueprint(home.workspace(), config.recipe, config.seeds, ReleaseFits(home.locate(), context))
    blueprint.require_view(config.view)
    return {"created": blueprint.fit(day).name, "folds_of_its_fits": list(map(str, blueprint.fold_keys(day)))}


def _result(home: Home, metadata: dict[str, Any]) -> Result:
    """Its version is the current release, since only that changes what the next forecast uses."""
    releases = Releases(home)

    def describe() -> dict[str, Any]:
        return metadata | {
            "current": releases.current,
            "releases": dg.MetadataValue.md(describe_releases(home, "github")),
        }

    return Result("release", None, releases.current or "none promoted", describe, basis=releases.names)


def catch_up_release(ledger: Ledger, home: Home) -> None:
    """Record the releases that a forecast or the Python API has made."""
    if Releases(home).names:
        ledger.catch_up([_result(home, {})])

"""A fold's stored histories, correction models, fits and forecasts, as results of the assets by fold and seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import dagster as dg

from chromantis_assets.backtests.stages import (
    CORRECTIONS,
    FITS,
    FORECASTS,
    HISTORIES,
    SEED_STAGES,
    SeedStage,
    Work,
    has_diverged,
)
from chromantis_assets.definitions import partitions
from chromantis_assets.definitions.ledger import Ledger, Result
from chromantis_assets.definitions.stored_data import catch_up_archive
from chromantis_assets.reports.score_text import describe_correction
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.arrays import load_arrays
from chromantis_assets.storage.files import digest
from chromantis_models.families.protocol import stored_facts
from chromantis_models.revisions.bank import ErrorBank
from chromantis_models.revisions.corrector import stored_skill

Describe = Callable[[FoldPlan, int], Mapping[str, Any]]


def recipe_version(workspace: Workspace, name: str) -> str:
    """The data version of `recipes`: of the recipe with its members and their families' code, and of the problem."""
    book = workspace.recipes
    members = book.members(name).values()
    families = [(recipe.family, book.families.of(recipe).code_version) for recipe in members]
    # Without the defaults, so that an upgrade which only adds a field makes nothing stale.
    settings = [own.model_dump_json(exclude_defaults=True) for own in (*members, workspace.problem)]
    return digest(book.model(name), families, settings)


@dataclass(frozen=True)
class Selection:
    """A fold key with its seeds. A mixture's partition stands for that seed of each member that takes it."""

    workspace: Workspace
    key: FoldKey
    seeds: Seeds
    only: Sequence[int] = ()  # the seeds of a step's partitions

    @cached_property
    def work(self) -> Work:
        """Each recipe that is fitted for the key, with its seeds. One that learns nothing serves them all."""
        plans = FoldPlan.of_members(self.workspace, self.key)
        numbers = self.only or sorted({seed for plan in plans for seed in self.seeds.of(plan.recipe)})
        asked = {plan: self.seeds.of(plan.recipe) if plan.recipe.learns else numbers for plan in plans}
        return [(plan, own) for plan in plans if (own := [seed for seed in numbers if seed in asked[plan]])]

    @cached_property
    def recipe_versions(self) -> dict[FoldKey, str]:
        """The version of the key's recipe, and of each member's."""
        keys = dict.fromkeys([self.key, *(plan.key for plan, _ in self.work)])
        return {key: recipe_version(self.workspace, key.recipe) for key in keys}

    def results(self, stage: SeedStage, describe: Describe) -> Iterator[Result]:
        """The key's partitions that the stage has finished."""
        for seed in sorted({seed for _, seeds in self.work for seed in seeds}):
            plans = [plan for plan, seeds in self.work if seed in seeds]
            yield from self._result(stage, self.key, plans, seed, describe)

    def member_results(self, stage: SeedStage, describe: Describe) -> Iterator[Result]:
        """For a mixture, the finished partitions of its members' own keys, whose files are the same."""
        for plan, seeds in self.work:
            for seed in seeds if plan.key != self.key else ():
                yield from self._result(stage, plan.key, [plan], seed, describe)

    def _result(
        self, stage: SeedStage, key: FoldKey, plans: Sequence[FoldPlan], seed: int, describe: Describe
    ) -> Iterator[Result]:
        def metadata() -> Mapping[str, Any]:
            if [plan.key for plan in plans] == [key]:
                return describe(plans[0], seed)
            facts = {f"{p.key.recipe}: {name}": value for p in plans for name, value in describe(p, seed).items()}
            return {"members": [str(partitions.partition_key(plan.key, seed)) for plan in plans], **facts}

        # A backfill waits for each of its partitions, so a diverged seed's counts too. Its metadata says so.
        if all(stage.is_done(plan, seed) or (stage is FORECASTS and has_diverged(plan, seed)) for plan in plans):
            names = [path.name for plan in plans for path in stage.results(plan, seed)]
            version = digest(names, [fit.data_digest for plan in plans for fit in plan.fits])
            basis = self.workspace.state, self.recipe_versions[key]
            yield Result(stage.name, partitions.partition_key(key, seed), version, metadata, basis)


def catch_up_inputs(ledger: Ledger, selections: Sequence[Selection]) -> None:
    """Offer the selections' keys, and record the recipes and the data as a step is about to read them."""
    versions = {key: version for one in selections for key, version in one.recipe_versions.items()}
    last_seed = max(seed for one in selections for _, seeds in one.work for seed in seeds)
    partitions.register(ledger.instance, versions, last_seed + 1)
    ledger.observe_recipes({str(key): version for key, version in versions.items()})
    catch_up_archive(ledger, selections[0].workspace)


def catch_up_stages(ledger: Ledger, selections: Sequence[Selection], stages: Sequence[SeedStage]) -> None:
    """Record what each of the stages has stored for the selections, and for the members of their mixtures."""
    for stage in stages:
        describe = cache(partial(describe_seed, stage))
        ledger.catch_up(result for one in selections for result in one.member_results(stage, describe))
        ledger.catch_up(result for one in selections for result in one.results(stage, describe))


def catch_up_seeds(ledger: Ledger, selection: Selection) -> None:
    """Record all that is stored for the selection, from its recipes and data to its seeds' forecasts."""
    catch_up_inputs(ledger, [selection])
    catch_up_stages(ledger, [selection], SEED_STAGES)


def describe_seed(stage: SeedStage, plan: FoldPlan, seed: int) -> dict[str, Any]:
    """The metadata of one recipe's seed. Of a recipe that is refitted during the season, that of its first fit."""
    describers = {HISTORIES: _histories, CORRECTIONS: _correction, FITS: _fit, FORECASTS: _forecasts}
    return describers[stage](plan, seed)


def _histories(plan: FoldPlan, seed: int) -> dict[str, Any]:
    first = plan.fits[0]
    if not (first.revised and first.bank_folder):
        return {"note": "The recipe's family uses no artificial histories."}
    weeks = first.donor_weeks(ErrorBank(**load_arrays(first.bank_folder)))
    return {"cutoffs": len(plan.fits), "error_donor_weeks": weeks, "stores_draws": first.revised.stores_histories}


def _correction(plan: FoldPlan, seed: int) -> dict[str, Any]:
    if not plan.fits[0].revised or not (folder := plan.fits[0].correction_folder(seed)):
        return {"note": "The recipe's family uses no correction model."}
    return {"error_by_age": dg.MetadataValue.md(describe_correction(stored_skill(folder), style="github"))}


def _fit(plan: FoldPlan, seed: int) -> dict[str, Any]:
    folder, diverged = plan.fits[0].fit_folder(seed), has_diverged(plan, seed)
    facts = stored_facts(folder)
    metadata = facts["provenance"] | {"notes": plan.notes, "path": dg.MetadataValue.path(folder), "diverged": diverged}
    if (losses := facts["losses"]) and not diverged:
        metadata |= {"epochs": len(losses[0]), "final_loss": losses[0][-1]}
    return metadata


def _forecasts(plan: FoldPlan, seed: int) -> dict[str, Any]:
    is_done = FORECASTS.is_done(plan, seed)
    return {
        "rounds": len(plan.rounds) if is_done else 0,
        "diverged": not is_done,
        "inputs": plan.inputs,
        "view": plan.view,
    }

"""Giving what Chromantis 0.3.0 and earlier stored the names that it has now. No file's content changes.

Those versions named a fit by the hashes of all the model code, of every recipe field and of the problem's text.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from chromantis_assets.stages.names import correction_name, fit_name
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.examples.folds import Fold
from chromantis_models.families.protocol import stored_facts
from chromantis_models.families.registry import Families

LAST_METHOD = "d38c8c3f211abbdfe149"  # the code of 0.3.0, which fits as these versions do
LAST_METHODS_VERSION = "1.1.1"
SIGNAL_FIELDS = {"name", "pathogen", "measure", "unit", "masked", "lag", "national_only", "product_of", "resembles"}
TARGET_FIELDS = SIGNAL_FIELDS | {"hub", "weight", "unscored_locations", "baseline_from"}
PROBLEM_FIELDS = ("locations", "national", "horizons", "quantile_levels", "withdrawn_rounds", "coordinates")


def code_version_of(provenance: dict[str, Any]) -> str | None:
    """The `code_version` of the family that made a fit. None for one from before any that is still reproduced."""
    if "code_version" in provenance:
        return str(provenance["code_version"])
    return LAST_METHODS_VERSION if provenance.get("method_hash") == LAST_METHOD else None


def rename_old_fits(home: Home, fold: Fold) -> None:
    """Move the old fits of this fold, and their correction models, to where they are now looked for.

    It waits until a fold is asked for, because an old fit holds only a hash of its data.
    """
    if not (by_data := _old_fits(home.paths.fits)):
        return
    families = Families()
    for folder in by_data.get(_old_fold_digest(fold), ()):
        with suppress(OSError, ValueError, ChromantisError):  # another process was first, or it is damaged
            facts = stored_facts(folder)
            family, seed = families[facts["recipe"]["family"]], facts["seed"]
            if family.code_version != LAST_METHODS_VERSION:
                continue
            recipe, problem = family.recipe.from_stored(facts["recipe"]), Problem.from_stored(facts["problem"])
            correction = home.paths.corrections / facts["provenance"]["correction"]
            with suppress(OSError):  # several fits share one
                correction.rename(correction.with_name(correction_name(recipe, fold.digest, seed)))
            folder.rename(folder.with_name(fit_name(family, recipe, problem, fold.digest, seed)))


@lru_cache(maxsize=1)
def _old_fits(fits: Path) -> dict[str, list[Path]]:
    """By the old digest of their data. Only old versions add to them, so one look serves a whole process."""
    by_data: dict[str, list[Path]] = {}
    for folder, provenance in _provenances(fits):
        if provenance.get("method_hash") == LAST_METHOD:
            by_data.setdefault(provenance["data_hash"], []).append(folder)
    return by_data


def _provenances(fits: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for file in fits.glob("[!.]*/fit.json"):
        with suppress(OSError, ValueError, KeyError):
            if LAST_METHOD.encode() in (content := file.read_bytes()):  # quicker than parsing thousands of new ones
                yield file.parent, json.loads(content)["provenance"]


def _old_fold_digest(fold: Fold) -> str:
    reference = fold.reference and _old_panel_digest(fold.reference)
    return hashlib.sha256(f"{_old_panel_digest(fold.panel)}{reference}".encode()).hexdigest()


def _old_panel_digest(panel: Panel) -> str:
    """The problem's text had `is_covariate` and `populations` only where they were set."""
    problem = panel.problem
    where_set = [name for name in ("populations", "strata", "within") if getattr(problem, name)]
    fields: dict[str, Any] = dict.fromkeys([*PROBLEM_FIELDS, *where_set], True)
    for name, known in (("targets", TARGET_FIELDS), ("auxiliary", SIGNAL_FIELDS)):
        signals = enumerate(getattr(problem, name))
        fields[name] = {
            place: known | ({"is_covariate"} if own.is_covariate else set()) for place, own in signals
        } or True
    return panel.digest_with(problem.model_dump_json(include=fields))

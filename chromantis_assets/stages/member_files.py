"""The family `hub_files`: forecasts that another model has already written, as a member of a mixture."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.hubs.reading import FILE_NAME, HubFileReader
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.sources.forecasts import SUFFIXES
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import sha256
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast, interpolate_quantiles
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Part, Recipe
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.protocol import Family, Predictor

FEWEST_LEVELS = 3
REMEDY = "Correct the file, or move it out of the member's folder"


class HubFilesChoices(Part):
    """Where the other model's files are."""

    folder: str
    """Searched at any depth for files named like `2026-01-10-team-model.csv`. Relative to the recipe's file."""
    model: str | None = None
    """Take only this `team-model`'s files, as from a clone of a hub."""


class HubFilesRecipe(HubFilesChoices, Recipe):
    """Another model's quantiles, read from its hub files. Where it has none, the mixture's other members stand in."""

    learns = False

    family: str = "hub_files"

    def files_of(self, reference_date: date) -> list[Path]:
        """The round's files. Some hubs name a round by another day of its week."""
        days = {str(reference_date + timedelta(days=shift)) for shift in range(-6, 7)}
        return [file for file, day in self.files().items() if day in days]

    def files(self) -> dict[Path, str]:
        """Each of the model's files, with the day in its name."""
        found = {}
        for file in sorted(Path(self.folder).rglob(f"*-{glob.escape(self.model or '')}*")):
            named = re.fullmatch(FILE_NAME, file.stem)
            if named and file.suffix.lower() in SUFFIXES and self.model in (None, named[2]):
                found[file] = named[1]
        return found

    def require_inputs(self) -> None:
        """Refuse a folder that holds no file of the model."""
        if not self.files():
            whose = f" of {self.model}" if self.model else ""
            raise ChromantisError(
                f"{self.folder} holds no hub files{whose}. They are named like 2026-01-10-team-model.csv. "
                "Correct the recipe's `folder` or `model`."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class HubFilesPredictor(Predictor[HubFilesRecipe]):
    """Reads each round's files when it is asked for that round."""

    reader: HubFileReader

    def forecast(self, panel: Panel) -> Forecast:
        """The series for which the files give every horizon. Other levels than ours are interpolated."""
        problem, day = panel.problem, panel.last_week + WEEK
        shape = (len(problem.targets), len(problem.locations), len(problem.horizons), len(problem.quantile_levels))
        quantiles, origins = np.full(shape, np.nan, np.float32), dict[str, Path]()
        names = [target.name for target in problem.targets]
        for file in self.recipe.files_of(day):
            own = _quantile_rows(self.reader.read(file), file, problem, day)
            for target, rows in own.groupby("target", observed=True):
                if (other := origins.setdefault(str(target), file)) != file:
                    raise ChromantisError(
                        f"{other} and {file} both forecast {target} for {day}. Name one as the recipe's `model`."
                    )
                quantiles[names.index(str(target))] = _at_our_levels(rows, problem)
        return Forecast(problem, day, quantiles)


def _quantile_rows(rows: pd.DataFrame, file: Path, problem: Problem, reference_date: date) -> pd.DataFrame:
    is_asked = rows["target"].isin([target.name for target in problem.targets]) & rows["horizon"].isin(problem.horizons)
    is_of_round = pd.to_datetime(rows["reference_date"]) == pd.Timestamp(reference_date)
    rows = rows[is_asked & is_of_round & (rows["output_type"] == "quantile")]
    rows = rows.assign(level=pd.to_numeric(rows["output_type_id"].astype(str), errors="coerce").round(6))
    if not rows["level"].between(0, 1, inclusive="neither").all():
        raise ChromantisError(f"{file} has a quantile level that is not a number between 0 and 1. {REMEDY}.")
    if repeats := rows.duplicated(["target", "location", "horizon", "level"]).sum():
        raise ChromantisError(f"{file} gives {repeats} quantiles twice. {REMEDY}.")
    return rows


def _at_our_levels(rows: pd.DataFrame, problem: Problem) -> Any:
    """(location, horizon, level) from one target's rows; NaN for a location that lacks any of them."""
    levels = sorted(set(rows["level"]))
    if len(levels) < FEWEST_LEVELS:
        return np.nan
    cells = pd.MultiIndex.from_product([list(problem.locations), list(problem.horizons), levels])
    values = rows.astype({"location": str, "horizon": int}).set_index(["location", "horizon", "level"])["value"]
    given = values.reindex(cells).to_numpy(float).reshape(len(problem.locations), len(problem.horizons), -1)
    given = np.where(np.isnan(given).any(axis=(1, 2), keepdims=True), np.nan, np.sort(given))
    ours = interpolate_quantiles(given, tuple(levels), np.array(problem.quantile_levels))
    return np.sort(np.maximum(ours, 0).astype(np.float32))


class HubFiles(Family[HubFilesRecipe]):
    """Forecasts from files. There is nothing to fit."""

    recipe = HubFilesRecipe

    def __init__(self, home: Home) -> None:
        self.home = home

    def predictor(self, **fields: Any) -> HubFilesPredictor:
        """A predictor that reads files as the home's hubs write them."""
        return HubFilesPredictor(**fields, reader=HubFileReader(Calendar(Archive(self.home))))

    def outside_inputs(self, recipe: HubFilesRecipe, reference_dates: Sequence[date]) -> str:
        """The content of those rounds' files."""
        files = dict.fromkeys(file for day in reference_dates for file in recipe.files_of(day))
        return digest(*map(sha256, files))

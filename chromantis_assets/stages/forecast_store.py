"""A fold's forecasts as one safetensors file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from chromantis_assets.storage.files import atomic, digest
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem


@dataclass(frozen=True)
class StoredForecasts:
    """The forecasts in one file.

    Reads one round at a time, so that hundreds of seeds can be pooled in little memory.
    """

    path: Path

    @classmethod
    def named(cls, folder: Path, model: object, *contents: object) -> "StoredForecasts":
        """The file for those contents. The files of one `model` share a prefix, by which they find each other."""
        return cls(folder / f"{digest(model)}-{digest(*contents)}.safetensors")

    def earlier_rounds(self, names: Sequence[str]) -> dict[int, list[Forecast]]:
        """By position and then by draw, the forecasts of those rounds that the same model's other files hold.

        A round's name is the digest of all that its forecast depends on. Files list theirs as `round_names`.
        """
        found: dict[int, list[Forecast]] = {}
        for path in filter(is_stored, self.path.parent.glob(f"{self.path.name.partition('-')[0]}-*.safetensors")):
            other = StoredForecasts(path)
            held = {name: number for number, name in enumerate(other.about["round_names"])}
            for number, name in enumerate(names):
                if name in held and number not in found:
                    found[number] = [other.forecast(held[name], draw) for draw in range(other.about["draws"])]
        return found

    def write_rounds(self, by_round: Mapping[int, Sequence[Forecast]], names: Sequence[str], **about: Any) -> None:
        """Store forecasts that are by position and then by draw, so that `earlier_rounds` finds them."""
        draws = zip(*(by_round[number] for number in range(len(names))), strict=True)
        self.write(list(draws), round_names=names, **about)

    def write(self, draws: Sequence[Sequence[Forecast]], **about: Any) -> None:
        """Store the forecasts, with facts about them.

        `draws` is by draw of the inputs, then by round. Only prescribed inputs have more than one draw.
        """
        arrays = {
            f"{draw}/{number}/{name}": np.ascontiguousarray(values, np.float32)
            for draw, forecasts in enumerate(draws)
            for number, forecast in enumerate(forecasts)
            for name, values in (("quantiles", forecast.quantiles), ("paths", forecast.paths))
            if values is not None
        }
        about |= {
            "draws": len(draws),
            "reference_dates": [str(forecast.reference_date) for forecast in draws[0]],
            "problem": draws[0][0].problem.model_dump(mode="json"),
        }
        with atomic(self.path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays, {"about": json.dumps(about)}))

    @cached_property
    def about(self) -> dict[str, Any]:
        """The facts that were stored, with the rounds, the problem and the number of draws."""
        with safetensors.safe_open(self.path, "numpy") as file:
            return json.loads(file.metadata()["about"])

    @cached_property
    def problem(self) -> Problem:
        """The problem for which the forecasts were made."""
        return Problem.from_stored(self.about["problem"])

    def forecast(self, number: int, draw: int = 0) -> Forecast:
        """The forecast of the round at that position."""
        with safetensors.safe_open(self.path, "numpy") as file:
            paths = f"{draw}/{number}/paths"
            return Forecast(
                self.problem,
                date.fromisoformat(self.about["reference_dates"][number]),
                file.get_tensor(f"{draw}/{number}/quantiles"),
                file.get_tensor(paths) if paths in file.keys() else None,  # noqa: SIM118
            )

    def forecasts(self, draw: int = 0) -> list[Forecast]:
        """Every round's forecast, in the order of their deadlines."""
        return [self.forecast(number, draw) for number in range(len(self.about["reference_dates"]))]

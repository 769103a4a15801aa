"""A fold's forecasts as one safetensors file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from chromantis_assets.storage.files import atomic
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem


@dataclass(frozen=True)
class StoredForecasts:
    """The forecasts in one file.

    Reads one round at a time, so that hundreds of seeds can be pooled in little memory.
    """

    path: Path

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

"""Times the Python API on simulated counties. Its argument is a recipe's fields, as JSON."""

import json
import sys
import time
from collections.abc import Callable
from datetime import date
from typing import Any, TypeVar

from tabulate import tabulate

from chromantis_assets.api import Project
from chromantis_assets.simulation.counties import simulated_counties

T = TypeVar("T")
COUNTS = (100, 1000)


def seconds_of_calls(counties: int, recipe: dict[str, Any]) -> dict[str, float]:
    """The seconds that each call of a notebook session takes, by the method's name."""
    seconds: dict[str, float] = {}

    def timed(call: Callable[..., T], *arguments: Any, **options: Any) -> T:
        start = time.perf_counter()
        result = call(*arguments, **options)
        seconds[call.__name__] = time.perf_counter() - start
        return result

    frame, columns = simulated_counties(date(2026, 8, 29), counties), {"week": "Week ending", "location": "FIPS"}
    project = timed(Project.from_frame, frame, targets={"Flu admissions": "count"}, population="Population", **columns)
    timed(project.plot, timed(project.forecast, timed(project.fit, recipe, seeds=2)))
    timed(project.score, timed(project.backtest, "2025-26", recipe, seeds=2).forecasts)
    return seconds


if __name__ == "__main__":
    rows = [{"counties": count} | seconds_of_calls(count, json.loads(sys.argv[1])) for count in COUNTS]
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))

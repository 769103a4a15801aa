"""Prints the seconds of the first `score` of a season's forecasts for many counties. Any version can run it."""

import sys
import time
from datetime import date

from chromantis_assets.api import Project
from chromantis_assets.simulation.counties import simulated_counties


def main() -> None:
    """The first argument is the number of counties. The baseline gives as many rows as any recipe."""
    frame = simulated_counties(date(2026, 8, 29), int(sys.argv[1]))
    project = Project.from_frame(
        frame, targets={"Flu admissions": "count"}, week="Week ending", location="FIPS", population="Population"
    )
    forecasts = project.backtest("2025-26", "baseline").forecasts
    start = time.perf_counter()
    project.score(forecasts)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()

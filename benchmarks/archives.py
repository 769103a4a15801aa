"""A simulated mirror with the demo's locations or ten times the real ones, and a home that is set up for it."""

import argparse
from datetime import date
from pathlib import Path

from chromantis_assets.simulation.demo import (
    FIRST_ROUND,
    LAST_WEEK,
    LOCATIONS,
    ROUNDS,
    simulated_home,
    simulated_problem,
)
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_models.core.weeks import WEEK

TENFOLD = ("US", *(f"{number:05d}" for number in range(1, 530)))
FIRST_WEEK, FIRST_RELEASE = date(2022, 2, 5), date(2024, 11, 16)


def main() -> None:
    """Set the home up, and write the mirror unless it is there already."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=["demo", "tenfold"])
    parser.add_argument("mirror", type=Path)
    parser.add_argument("home", type=Path)
    arguments = parser.parse_args()
    problem = simulated_problem(TENFOLD if arguments.size == "tenfold" else LOCATIONS)
    simulated_home(arguments.home, problem)
    if not arguments.mirror.exists():
        world = SimulatedWorld(problem, FIRST_WEEK, LAST_WEEK, seed=0, typical_population=4e5)
        origins = [week for week in world.weeks if week >= FIRST_RELEASE]
        write_mirror(arguments.mirror, world, origins, [FIRST_ROUND + i * WEEK for i in range(ROUNDS)])


if __name__ == "__main__":
    main()

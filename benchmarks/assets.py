"""Prints, as JSON, how long each asset took at its longest in a home's runs, and what Dagster added between them."""

import json
import sys
from pathlib import Path

from chromantis_assets.definitions.runner import open_instance
from chromantis_assets.storage.home import Home


def main() -> None:
    """Read the runs of the home that the first argument names."""
    longest: dict[str, float] = {}
    gaps = []
    with open_instance(Home(Path(sys.argv[1]))) as instance:
        for run in reversed(instance.get_run_records()):
            steps = instance.get_run_step_stats(run.dagster_run.run_id)
            seconds = {step.step_key: (step.end_time or 0) - (step.start_time or 0) for step in steps}
            longest |= {name: max(own, longest.get(name, 0)) for name, own in seconds.items()}
            gaps.append((run.end_time or 0) - run.create_timestamp.timestamp() - sum(seconds.values()))
    longest["a run's time outside its steps"] = max(gaps)
    print(json.dumps({name: f"{seconds:.1f} s" for name, seconds in longest.items()}))


if __name__ == "__main__":
    main()

"""The tags of runs and of materializations."""

ROUND_TAG = "chromantis/round"  # on a run that the automation started: the round that it serves
PROCESS_TAG = "chromantis/process"  # on a run that did not go through the queue: the process that ran it
LANE_TAG = "chromantis/lane"  # the runs with which it shares places in the queue
AWAITED_BY_TAG = "chromantis/awaited_by"  # on a run of a release's fits: the run that waits to pin them
STUDY_TAG = "chromantis/study"  # on a study's runs: its name
OWN_SEEDS_TAG = "chromantis/own_seeds_from"  # each recipe takes as many seeds as it asks for, from this one on
BASIS_TAG = "chromantis/basis"  # on a materialization: a digest of its version and the state of its inputs

# Dagster's own.
BACKFILL_TAG = "dagster/backfill"
PARTITION_TAG = "dagster/partition"
PRIORITY_TAG = "dagster/priority"


def partition_range(first: str, last: str | None = None) -> dict[str, str]:
    """The tags of a run of the partitions from `first` to `last`, or of `first` alone."""
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last or first}

"""The tags that Chromantis puts on runs."""

ROUND_TAG = "chromantis/round"  # on a run that the automation started: the round that it serves
PROCESS_TAG = "chromantis/process"  # on a run of the command line: the command's process
LANE_TAG = "chromantis/lane"  # the runs with which it shares places in the queue

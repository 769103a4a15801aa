"""The choice between running steps in pods and on this machine."""

import os

import dagster as dg

from chromantis_assets.definitions import placement


def executor() -> dg.ExecutorDefinition | None:
    """The executor that gives each step a pod or, off a cluster, None for Dagster's own."""
    if not placement.trains_in_pods():
        return None
    from chromantis_assets.definitions.pods import pod_executor  # dagster-k8s is optional

    return pod_executor(os.environ[placement.TRAINING_POD])

"""Where steps run: in pods when the cluster's settings are in the environment, and otherwise on this machine."""

import os

import dagster as dg

from chromantis_models.core.exceptions import ChromantisError

# A step in this pool gets the training pod's resources, and counts toward the limit on training pods.
TRAINING_POOL = "training"
TRAINING_POD = "CHROMANTIS_TRAINING_POD"
REQUIRE_GPU = "CHROMANTIS_REQUIRE_GPU"


def executor() -> dg.ExecutorDefinition | None:
    if TRAINING_POD not in os.environ:
        return None
    from chromantis_assets.definitions.pods import pod_executor  # dagster-k8s is optional

    return pod_executor(os.environ[TRAINING_POD])


def check_requested_gpu() -> None:
    """Otherwise training would fall back to the CPU unnoticed, while it holds the GPU."""
    from chromantis_models.engine.tensors import best_device

    if os.environ.get(REQUIRE_GPU) == "1" and best_device().type != "cuda":
        raise ChromantisError(
            "This pod asked for a GPU, and PyTorch finds none. Check that the image was built with DEVICE=cuda "
            "and that the node's NVIDIA driver works, or deploy the CPU overlay."
        )

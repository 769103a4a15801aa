"""Where steps run: in pods when the cluster's settings are in the environment, and otherwise on this machine."""

import os

from chromantis_models.core.exceptions import ChromantisError

# A step in this pool gets the training pod's resources, and counts toward the limit on training pods.
TRAINING_POOL = "training"
TRAINING_POD = "CHROMANTIS_TRAINING_POD"
REQUIRE_GPU = "CHROMANTIS_REQUIRE_GPU"


def trains_in_pods() -> bool:
    """Whether this process belongs to a deployment on a cluster."""
    return TRAINING_POD in os.environ


def check_requested_gpu() -> None:
    """Refuse to train without the GPU that the pod asked for: it would hold one, and use the CPU unnoticed."""
    if os.environ.get(REQUIRE_GPU) != "1":
        return
    from chromantis_models.engine.tensors import best_device

    if best_device().type != "cuda":
        raise ChromantisError(
            "This pod asked for a GPU, and PyTorch finds none. Check that the image was built with DEVICE=cuda "
            "and that the node's NVIDIA driver works, or deploy the CPU overlay."
        )

"""How many seeds to train at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from chromantis_models.engine.streams import Streams
from chromantis_models.families.network.stack import NetworkJob, Stack

# A larger stack only spills out of the processor's cache, so a CPU has no use for all of its memory.
CPU_WORKING_BYTES = 64 << 20
# Besides what the backward pass saves, a step holds gradients and temporaries, and validation draws more samples.
GPU_HEADROOM = 8
OPTIMIZER_COPIES = 6


def most_seeds_in_a_stack(jobs: Sequence[NetworkJob], device: torch.device) -> int:
    """How many of these jobs' seeds fit the GPU's free memory, or the processor's cache."""
    job = jobs[0]
    working = _working_bytes(job.with_seeds(job.seeds[:1]))
    if device.type == "cuda":
        stored = max((c.histories.nbytes for j in jobs for c in j.corrections if c.histories is not None), default=0)
        tables = max(8 * other.fold.panel.reports.nbytes // len(other.seeds) for other in jobs)
        # What torch keeps from earlier stacks counts as used, but is there for this one.
        kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        most = (torch.cuda.mem_get_info(device)[0] + kept) // (GPU_HEADROOM * working + stored + tables)
    else:
        most = CPU_WORKING_BYTES // working
    return max(most, 1)


def _working_bytes(job: NetworkJob) -> int:
    """Measured on one seed: its optimiser's state, and what its forward pass keeps for the backward one."""
    stack = Stack([job], torch.device("cpu"))
    saved = {}

    def record(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        stack.model.loss(stack.feeds[0](), Streams(stack.members, "sizing"), job.recipe.training_members)
    return sum(saved.values()) + OPTIMIZER_COPIES * sum(p.nbytes for p in stack.model.parameters())

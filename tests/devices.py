"""Torch's meta device as a stand-in for a GPU. It holds no data, so it shows where tensors are and nothing else."""

import sys
from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from chromantis_models.engine.trainer import Trainer

META = torch.device("meta")
WAITS_FOR_THE_DEVICE = {"_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2"}


class PretendGpu(TorchDispatchMode):
    """Refuses what a GPU would: tensors of two devices in one operation, and any use of the host in a training step.

    Whatever is read back from the device is all ones.
    """

    def __init__(self, monkeypatch):
        super().__init__()
        self.steps, self._is_captured, step = 0, False, Trainer.step

        def captured(trainer):
            assert trainer.device == META
            self._is_captured = True
            try:
                step(trainer)
            finally:
                self._is_captured = False
            self.steps += 1

        monkeypatch.setattr(Trainer, "step", captured)
        monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # meta has none
        for name, module in list(sys.modules.items()):
            if name.startswith("chromantis_models") and hasattr(module, "best_device"):
                monkeypatch.setattr(module, "best_device", lambda: META)

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name, options = operation.overloadpacket.__name__, options or {}
        indices = arguments[1] if name.startswith("index") and isinstance(arguments[1], list | tuple) else ()
        tensors = _tensors(arguments, options)
        if self._is_captured:
            by_mask = any(index.dtype == torch.bool for index in _tensors(indices))
            assert not by_mask and name not in WAITS_FOR_THE_DEVICE, f"{name} waits for the device"
        elif name != "copy_" and any(tensor.is_meta for tensor in tensors):
            # A GPU's tensor takes single numbers and indices from the host.
            from_host = [t for t in tensors if t.is_cpu and t.dim() and not any(t is index for index in indices)]
            assert not from_host, f"{name} mixes devices"
            if name == "_local_scalar_dense":
                return 1
            if name == "_to_copy" and options.get("device") == torch.device("cpu"):
                return torch.ones(arguments[0].shape, dtype=options.get("dtype", arguments[0].dtype))
        result = operation(*arguments, **options)
        assert not self._is_captured or all(t.is_meta for t in _tensors(tensors, result)), f"{name} uses the host"
        return result


def _tensors(*nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]

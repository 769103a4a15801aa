"""A Chronos-2 with a few thousand weights, in a folder like the real one's."""

from functools import cache

import torch


def write(folder, seed=0):
    _model(seed).save_pretrained(folder)
    return folder


@cache
def _model(seed):
    """From random weights, taught for a moment to stay near the last of eight weeks."""
    from chronos.chronos2.config import Chronos2CoreConfig
    from chronos.chronos2.model import Chronos2Model

    forecasting = {"context_length": 512, "quantiles": [0.01, *(tenth / 10 for tenth in range(1, 10)), 0.99]}
    forecasting |= dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    forecasting |= {"use_reg_token": True, "use_arcsinh": True, "max_output_patches": 4}
    config = Chronos2CoreConfig(
        d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, initializer_factor=0.5, chronos_config=forecasting
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = Chronos2Model(config).eval()
        optimizer = torch.optim.Adam(model.parameters(), 0.02)
        for _ in range(80):
            walks = torch.randn(32, 8).add(torch.randn(32, 1)).cumsum(1)
            optimizer.zero_grad()
            model(context=walks, future_target=walks[:, -1:] + torch.randn(32, 4)).loss.backward()
            optimizer.step()
    return model

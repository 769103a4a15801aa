import copy

import numpy as np
import pytest
import torch

from chromantis_models.engine import trainer as trainer_module
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import one_thread_per_operation
from chromantis_models.examples.folds import Fold
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.network import capacity, fitting
from chromantis_models.families.network.losses import fair_crps, twice_pinball
from chromantis_models.families.network.stack import Stack
from chromantis_models.revisions.jobs import prepare
from tests import worlds
from tests.devices import META, PretendGpu

CPU = torch.device("cpu")
BUSY = {
    "corrector_model": "chain_ladder",
    "actual_share": 0.5,
    "speed_sd": 0.2,
    "size_sd": 0.2,
    "clock_jitter_weeks": 1,
    "mask_newest_share": 0.1,
    "mask_ed_share": 0.1,
    "late_ed_share": 0.1,
    "mask_location_share": 0.1,
    "peak_emphasis": 0.3,
    "gradient_clip": 0.05,
    "features": ["season", "holidays", "population", "peak", "national_mean", "dynamics", "multiscale", "revisions"],
    "covariates": ["thermometers"],
}
SAMPLED = BUSY | {
    "head": "sampled",
    "noise": "local",
    "fit_by": "pathogen",
    "exchange": "joint_attention",
    "transform": "square_root",
    "loss": "native",
    "log_loss_weight": 0.5,
    "error_matching": "local",
    "history_correction": True,
    "two_stage": True,
    "training_draws": "separate",
}
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
BOTH_HEADS = pytest.mark.parametrize("fields", [BUSY, SAMPLED], ids=["quantile", "sampled"])


@pytest.fixture(autouse=True)
def one_thread():
    with one_thread_per_operation():
        yield


def job(fields, seeds, last_week=worlds.ORIGINS[30]):
    recipe = worlds.tiny_recipe(**fields)
    return prepare(recipe, Fold.of(worlds.panel_for(recipe, last_week), recipe), seeds)


def trained_weights(jobs, steps=10, device=CPU, bfloat16=False):
    stack = Stack(jobs, device)
    trainer = stack.trainer([2] * len(stack.members), bfloat16=bfloat16)
    trainer.run(steps)
    return trainer.optimizer.weights.cpu().unflatten(0, (-1, stack.components))


@BOTH_HEADS
def test_a_seed_trains_the_same_alone_as_among_other_seeds_folds_and_recipes(fields):
    other = job(fields | {"learning_rate": 0.02, "size_sd": 0, "error_strength": 2}, [1], worlds.ORIGINS[10])
    stacked = trained_weights([other, job(fields, [5, 7])])
    torch.testing.assert_close(stacked[2], trained_weights([job(fields, [7])])[0], atol=1e-4, rtol=0)
    torch.testing.assert_close(stacked[0], trained_weights([other])[0], atol=1e-3, rtol=0)
    assert (stacked[1] - stacked[2]).abs().mean() > 0.01


@BOTH_HEADS
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_finished_members_leave_the_stack_and_change_nothing_for_the_others(fields, device, monkeypatch):
    monkeypatch.setattr(trainer_module, "has_native_bfloat16", lambda device: False)
    jobs = [job(fields | {"steps_per_epoch": 5}, [0, 1, 2])]
    leaving, staying = (Stack(jobs, torch.device(device)) for _ in range(2))
    epochs, sizes = np.repeat([1, 3, 2], leaving.components).tolist(), []
    losses = leaving.train(epochs, "", lambda *_: sizes.append(len(next(leaving.model.parameters()))))
    assert sizes[:2] == [2 * leaving.components, leaving.components]
    whole = staying.trainer(epochs)
    whole.run(15)
    torch.testing.assert_close(leaving.model.state_dict(), staying.model.state_dict(), atol=1e-3, rtol=0)
    longest = leaving.components
    np.testing.assert_allclose(losses[longest], whole.losses[:, longest].view(3, 5).mean(1).cpu(), rtol=1e-3)


def test_separate_draws_keep_the_expected_gradient_and_steady_it():
    def gradients(draws):
        stack = Stack([job({"head": "sampled", "corrector_model": "chain_ladder", "training_draws": draws}, [0])], CPU)
        batch, noise = stack.feeds[0](), Streams(stack.members, "noise")
        with torch.no_grad():
            for modulation in stack.model.forecaster.head.decoder.modulations:
                modulation.maps[0].weight *= 10
            stack.model.forecaster.head.output.weight *= 30
        scores = (stack.model.loss(batch, noise, 4)[0].sum() for _ in range(300))
        by_draw = (torch.autograd.grad(score, list(stack.model.parameters())) for score in scores)
        return torch.stack([torch.cat([part.flatten() for part in parts]) for parts in by_draw])

    separate, joint = gradients("separate"), gradients("joint")
    assert separate.var(0).sum() < joint.var(0).sum() / 2
    squared_error = (separate.var(0) + joint.var(0)).sum() / len(joint)
    assert (separate.mean(0) - joint.mean(0)).square().sum() < 3 * squared_error < joint.mean(0).square().sum() / 20


def test_the_same_inputs_give_the_same_weights():
    first, second = ([fit.weights for _, fit in fit_jobs([job(BUSY, [0, 1])])] for _ in range(2))
    np.testing.assert_equal(first, second)


@BOTH_HEADS
def test_the_stacked_update_is_torchs_adamw_with_clipping(fields):
    stack = Stack([job(fields | {"fit_by": "all", "schedule": "constant"}, [0])], CPU)
    reference, feed, recipe = copy.deepcopy(stack.model), copy.deepcopy(stack.feeds[0]), stack.recipe
    stack.trainer([2], bfloat16=False).run(10)

    optimizer = torch.optim.AdamW(reference.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay)
    noise = Streams(stack.members, "noise/True")
    for _ in range(10):
        optimizer.zero_grad()
        scores, weights = reference.loss(feed(), noise, recipe.training_members)
        (scores / weights).sum().backward()
        assert torch.nn.utils.clip_grad_norm_(reference.parameters(), recipe.gradient_clip) > recipe.gradient_clip
        optimizer.step()
    torch.testing.assert_close(stack.model.state_dict(), reference.state_dict(), atol=1e-4, rtol=0)


@BOTH_HEADS
def test_bfloat16_gives_the_float32_loss_and_gradients(fields):
    stack = Stack([job(fields, [0, 1])], CPU)
    batch = stack.feeds[0]()

    def loss_and_gradient(bfloat16):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            scores, weights = stack.model.loss(batch, Streams(stack.members, "noise"), 8)
        gradients = torch.autograd.grad((scores / weights).sum(), list(stack.model.parameters()))
        return scores / weights, torch.cat([part.flatten(1) for part in gradients], 1)

    (fast_loss, fast_gradient), (loss, gradient) = loss_and_gradient(True), loss_and_gradient(False)
    torch.testing.assert_close(fast_loss, loss, rtol=0.01, atol=0)
    assert torch.cosine_similarity(fast_gradient, gradient).min() > 0.99


@BOTH_HEADS
def test_with_every_option_a_stack_keeps_to_the_device_as_its_members_leave(fields, monkeypatch):
    stack = Stack([job(fields | {"steps_per_epoch": 1}, [0, 1])], META)
    with PretendGpu(monkeypatch) as gpu:
        stack.train(np.repeat([1, 2], stack.components).tolist(), "", lambda *_: None)
    assert gpu.steps == 2


@NEEDS_GPU
@BOTH_HEADS
def test_a_cuda_graph_trains_as_the_cpu_does(fields):
    on_gpu = trained_weights([job(fields, [0, 1])], device=torch.device("cuda"))
    assert (on_gpu - trained_weights([job(fields, [0, 1])])).abs().mean() < 1e-4


def test_a_diverged_seed_spoils_no_other_in_its_stack():
    stack = Stack([job(BUSY, [0, 1])], CPU)
    trainer = stack.trainer([2, 2], bfloat16=False)
    trainer.optimizer.weights[0, 0] = torch.nan
    trainer.run(10)
    assert trainer.losses[:, 0].isnan().all()
    torch.testing.assert_close(trainer.optimizer.weights[1], trained_weights([job(BUSY, [1])])[0, 0], atol=1e-4, rtol=0)


def test_early_stopping_gives_each_seed_its_own_epochs_whatever_its_stack():
    fields = {
        "corrector_model": "chain_ladder",
        "epochs": 30,
        "patience": 1,
        "schedule": "constant",
        "learning_rate": 0.03,
    }
    together = [fit for _, fit in fit_jobs([job(fields, range(4))])]
    epochs = [len(fit.losses[0]) for fit in together]
    assert len(set(epochs)) > 1
    assert max(epochs) < 30
    ((_, alone),) = fit_jobs([job(fields, [int(np.argmin(epochs))])])
    np.testing.assert_allclose(alone.losses, together[np.argmin(epochs)].losses, rtol=0.02)
    np.testing.assert_allclose(alone.arrays["spread"], together[np.argmin(epochs)].arrays["spread"], rtol=0.1)


def test_many_seeds_are_split_into_stacks_that_fit(monkeypatch):
    many = job({"corrector_model": "chain_ladder"}, range(500))
    monkeypatch.setattr(capacity, "CPU_WORKING_BYTES", 1 << 22)
    most = capacity.most_seeds_in_a_stack([many], CPU)
    stacks = [list(parts[0].seeds) for parts in fitting.plan_stacks({0: many}, CPU, workers=2)]
    assert 1 < max(map(len, stacks)) <= most < 500
    assert [seed for stack in stacks for seed in stack] == list(range(500))


def test_streams_are_splitmix64_and_do_not_depend_on_their_neighbours():
    streams = Streams(["a"], "test")
    streams.state.zero_()
    assert int(streams.uniform(1).item() * 2**23) == 0xE220A8397B1DCDAF >> 41
    draws = Streams(["a", "b"], "test").normal(20_000)
    assert torch.equal(draws[1], Streams(["b"], "test").normal(20_000)[0])
    assert max(draws.mean().abs(), (draws.std() - 1).abs(), torch.corrcoef(draws)[0, 1].abs()) < 0.02


def test_pinball_loss_has_the_known_value_and_gradient():
    levels = torch.tensor([0.1, 0.5, 0.9], dtype=torch.double)
    quantiles = torch.tensor([[8.0, 12, 15]], dtype=torch.double, requires_grad=True)
    assert twice_pinball(quantiles, torch.tensor([10.0]), levels).item() == pytest.approx(17 / 15)
    assert torch.autograd.gradcheck(lambda given: twice_pinball(given, torch.tensor([10.0]), levels), quantiles)


@pytest.mark.parametrize("members", [2, 16])
def test_fair_crps_is_unbiased_however_few_the_members(members):
    samples = Streams([0], "crps").normal(40_000, members)[0]
    of_standard_normal_at_zero = (2**0.5 - 1) / torch.pi**0.5
    assert fair_crps(samples, torch.zeros(40_000)).mean().item() == pytest.approx(of_standard_normal_at_zero, abs=0.005)

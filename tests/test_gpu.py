"""What can be known of the GPU's path without one. `make gpu-check` does the rest."""

import gc
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import cache, partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from benchmarks.gpu import agreement, cases, check, wheels
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.engine import compiling, graphs, tensors
from chromantis_models.engine.layers import StackedLinear
from chromantis_models.engine.optimizer import Schedule
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.trainer import Trainer
from chromantis_models.families.fitting import fit_jobs
from chromantis_models.families.forecaster import Forecaster
from chromantis_models.families.protocol import Family
from chromantis_models.families.registry import BUILT_IN, Families
from tests.devices import META, PretendGpu

PANEL = cases.simulated_panel(locations=5)
RECIPES = cases.recipes_of_every_family(PANEL.problem, cases.BRIEF | {"steps_per_epoch": 1})
CUDA = torch.device("cuda")


def small_trainer(extra=lambda: 0, device="cpu"):
    streams = Streams([0, 1], "test")
    layer = StackedLinear(3, 1, streams).to(device)
    streams.to(device)

    def loss():
        return (layer(streams.normal(4, 3)) - 1).square().mean((1, 2)) + extra()

    return Trainer(layer, loss, [Schedule(6, 0.1)] * 2, bfloat16=False)


def test_every_family_that_uses_the_device_is_checked():
    on_device = {name for name, family in BUILT_IN.items() if family.uses_device and family.recipe.learns}
    assert "network" in on_device <= {recipe.family for recipe in RECIPES.values()}


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if Families().of(recipe).uses_device])
def test_a_fit_and_its_forecast_keep_to_the_device_and_no_step_uses_the_host(name, monkeypatch):
    job, family = cases.job_on(PANEL, RECIPES[name], [0, 1]), Families().of(RECIPES[name])
    tasks = list(family.tasks({0: job}, META, 1))
    with PretendGpu(monkeypatch) as gpu:
        fits = [fit for task in tasks for _, fit in task(lambda *_: None)]
        forecasts = Forecaster(fits, [correction.corrector for correction in job.corrections]).forecast(job.panel)
    assert gpu.steps and len(forecasts) == 2
    assert {type(values) for fit in fits for values in fit.arrays.values()} == {np.ndarray}


@pytest.mark.parametrize(
    "fault",
    [
        lambda: torch.ones(1, device=META).item(),
        lambda: torch.ones(2).to(META),
        lambda: torch.ones(2, device=META)[torch.arange(2)],
        lambda: torch.ones(2, device=META)[torch.ones(2, device=META) > 0],
    ],
    ids=["reading back", "copying over", "the host's indices", "a mask"],
)
def test_the_stand_in_notices_what_a_graph_cannot_hold(fault, monkeypatch):
    with PretendGpu(monkeypatch), pytest.raises(AssertionError, match=r"uses the host|waits for the device"):
        small_trainer(fault, META).run(1)


@pytest.fixture
def cuda(monkeypatch):
    """Stands in for `torch.cuda` in `graphs`. Its `step` is noted in `taken`, unless a capture only records it."""
    fake = mock.MagicMock(taken=[], is_capturing=False, refuses=False)

    @contextmanager
    def graph(graph, **options):
        fake.is_capturing = True
        try:
            yield
        finally:
            fake.is_capturing = False

    def step():
        if not fake.is_capturing:
            fake.taken.append("eager")
        elif fake.refuses:
            raise RuntimeError("operation not permitted when stream is capturing")

    fake.graph, fake.step = graph, step
    fake.CUDAGraph().replay = partial(fake.taken.append, "replayed")
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=fake))
    monkeypatch.setattr(graphs.Replay, "has_failed", False)
    return fake


def test_a_graph_takes_each_step_once_and_is_captured_anew_for_another_stack(cuda):
    replay = graphs.Replay(CUDA)
    for _ in range(2):
        for _ in range(5):
            replay.take(cuda.step)
        replay.forget()
    assert cuda.taken == (["eager"] * 3 + ["replayed"] * 2) * 2


def test_after_a_failed_capture_every_step_is_taken_eagerly_and_that_is_said_once(cuda, caplog):
    cuda.refuses = True
    for replay in (graphs.Replay(CUDA), graphs.Replay(CUDA)):
        for _ in range(5):
            replay.take(cuda.step)
    assert cuda.taken == ["eager"] * 10
    (notice,) = caplog.messages
    assert "not permitted when stream is capturing" in notice and "goes on eagerly" in notice
    assert gc.isenabled()


def test_after_a_failed_compilation_the_fit_is_the_eager_one_and_says_so(monkeypatch, caplog):
    def no_compiler(graph, inputs):
        raise OSError("no C compiler")

    (eager := small_trainer()).run(6)
    monkeypatch.setenv(compiling.COMPILE, "1")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=no_compiler))
    for remembered in ("_compiled_call", "_warn"):
        monkeypatch.setattr(compiling, remembered, cache(getattr(compiling, remembered).__wrapped__))
    (fallen_back := small_trainer()).run(6)
    assert torch.equal(fallen_back.optimizer.weights, eager.optimizer.weights)
    (notice,) = (record.message for record in caplog.records if record.name == compiling.__name__)
    assert "no C compiler" in notice and "goes on eagerly" in notice
    with pytest.raises(ZeroDivisionError):
        small_trainer(lambda: 1 / 0).run(1)


def test_only_long_runs_on_a_gpu_compile_unless_the_user_says(monkeypatch):
    def choices():
        runs = [(CUDA, 10 * 4000), (CUDA, 80 * 3200), (tensors.CPU, 80 * 3200)]
        return [compiling.should_compile(*run) for run in runs]

    for asked, expected in (("", [False, True, False]), ("0", [False] * 3), ("1", [True] * 3)):
        monkeypatch.setenv(compiling.COMPILE, asked)
        assert choices() == expected
    monkeypatch.setenv(compiling.COMPILE, "yes")
    with pytest.raises(ChromantisError, match="Set it to 1 or 0"):
        choices()


def test_a_gpu_that_torch_has_no_kernels_for_leaves_the_work_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=RuntimeError("no kernel image is available")))
    monkeypatch.setattr(tensors, "_gpu_works", tensors._gpu_works.__wrapped__)
    assert tensors.best_device() == tensors.CPU
    assert "no kernel image" in caplog.text


def test_families_on_the_cpu_are_fitted_side_by_side_while_another_has_the_gpu(monkeypatch):
    together, devices = threading.Barrier(3, timeout=60), []

    class OnCpu(Family):
        def fit(self, job, seed):
            return together.wait()

    class OnGpu(Family):
        def tasks(self, jobs, device, workers):
            devices.append((device, workers))
            yield lambda progress: [(0, together.wait())]

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda threads: None)
    families = Families(further={"on gpu": OnGpu(), "on cpu": OnCpu()})
    jobs = [mock.Mock(recipe=mock.Mock(family=name), seeds=[0, 1]) for name in ("on gpu", "on cpu")]
    assert [number for number, _ in fit_jobs(jobs, device=META, families=families)] == [0, 1, 1]
    assert devices == [(META, 1)]


def test_the_check_runs_to_its_end_with_only_the_packages_that_it_expects_or_carries():
    """Compiling takes a minute, so torch is told to run compiled functions as they are."""
    absent = ["dagster", "duckdb", "pandas", "pyarrow", "sklearn", "skops", "tabulate", "tomlkit", "typer", "httpx"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); runpy.run_module('benchmarks.gpu')"
    done = subprocess.run(
        [sys.executable, "-c", script, "--small"],
        cwd=wheels.ROOT,
        env=os.environ | {"TORCHDYNAMO_DISABLE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for expected in (*(f"  {name}, float32" for name in RECIPES), "The default", "not compiled", "a whole fit"):
        assert expected in done.stdout


def test_the_check_fails_on_other_numbers_a_notice_or_a_hang(capfd):
    assert agreement.difference([np.array([3.0, 4.5])], [np.array([3.0, 4.0])]) == pytest.approx(0.1)
    assert agreement.difference([np.array([3.0, np.nan])], [np.array([3.0, 4.0])]) == np.inf
    assert check.Part("Sound", lambda: True, 60).passes(60)
    assert not check.Part("Eager", lambda: graphs.log.warning("not captured") or True, 60).passes(60)
    assert not check.Part("Hung", partial(time.sleep, 60), 60).passes(0.1)
    assert "Hung: stopped" in capfd.readouterr().out


def test_a_bare_machine_without_the_wheels_is_told_how_to_get_them(monkeypatch, tmp_path):
    monkeypatch.setattr(wheels, "FOLDER", tmp_path / "wheels")
    monkeypatch.setattr(wheels, "find_spec", lambda name: name != "pydantic")
    with pytest.raises(SystemExit, match=r"lacks pydantic.*make gpu-wheels"):
        wheels.supply(tmp_path / "packages")

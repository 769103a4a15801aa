import dagster as dg
import numpy as np
import pytest
import tomlkit

from chromantis_assets.definitions.runner import Runner
from chromantis_assets.reports.study_text import describe_study
from chromantis_assets.scoring.relative_wis import Totals
from chromantis_assets.stages import training
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.studies.bootstrap import block_draws, paired_difference
from chromantis_assets.studies.definition import BUILT_IN_STUDIES, resolve_study
from chromantis_assets.studies.results import StudyResult
from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.families.network.recipe import NetworkRecipe
from tests import worlds

QUICK = worlds.TINY | {"corrector_model": "chain_ladder"}


def study_file(folder, **fields):
    path = folder / "study.toml"
    path.write_text(tomlkit.dumps({"seasons": [worlds.SEASON], "seeds": 2, "every_recipe": QUICK} | fields))
    return path


def run(home, path):
    book = RecipeBook(home)
    study = resolve_study(book, str(path), [])
    book.save()
    with dg.DagsterInstance.ephemeral() as instance:
        runner = Runner(home, instance)
        runner.register_study(study)
        runner.run_study(study)
    return StudyResult.load(home, study.name)


def test_a_study_ranks_its_recipes_and_carries_on_past_a_diverged_one(chromantis, home, tmp_path):
    recipes = {
        "flat": {"base": "baseline"},
        "twin": {"base": "baseline"},
        "network": {"history_source": "reported", "covariates": ["kinsa"]},
        "both": {"members": {"baseline": 1, "tiny": 1}},
        "wild": {"learning_rate": 1e30},
    }
    done = chromantis(home, "study", study_file(tmp_path, recipes=recipes))
    assert done.returncode == 0, done.stderr
    (result,) = StudyResult.all(home)
    ranking = result.ranking.set_index("recipe")
    assert ranking["mean"].dropna().is_monotonic_increasing
    assert ranking["seeds"].to_dict() == {"flat": 2, "twin": 2, "network": 2, "both": 2, "wild": 0}
    assert ranking.loc["twin", ["difference", "low", "high"]].tolist() == [0, 0, 0]
    network = ranking.loc["network"]
    assert network["difference"] == pytest.approx(network["mean"] - ranking.loc["flat", "mean"])
    assert result.choices.set_index("recipe").loc["network", "A histories"] == "reported"
    months = result.steadiness.query("cut == 'month' and part == '2025-12'").set_index("recipe")["log_relative"]
    assert (ranking.loc[months.index, "worst_month"] >= months).all()
    assert ranking.loc["flat", "worst_month_of"].endswith(", 2025-12")
    assert all(text in done.stdout for text in ("worst month", "by phase, and for the nation"))
    assert "wild: the seeds 0, 1 diverged" in done.stdout
    assert "without the covariates kinsa" in done.stdout


def test_an_interrupted_study_resumes_without_repeating_a_fit(home, tmp_path, monkeypatch):
    path = study_file(tmp_path, recipes={"a": {}}, grid={"width": [8, 12]}, every_recipe=QUICK | {"width": 8})
    with pytest.raises(ChromantisError, match="both"):
        run(home, path)
    without_width = {name: value for name, value in QUICK.items() if name != "width"}
    path = study_file(
        tmp_path, recipes={"a": {}}, grid={"width": [8, 12]}, every_recipe=without_width, diagnostic_views=["raw"]
    )
    trained, fit_jobs = [], training.fit_jobs

    def dying_once(jobs, progress, families):
        for number, fit in fit_jobs(jobs, progress, families=families):
            yield number, fit
            trained.append((fit.recipe.width, fit.seed))
            if len(trained) == 2:
                raise RuntimeError("killed")

    monkeypatch.setattr(training, "fit_jobs", dying_once)
    with pytest.raises(RuntimeError, match="killed"):
        run(home, path)
    result = run(home, path)
    assert sorted(trained) == [(8, 0), (8, 1), (12, 0), (12, 1)]
    assert result.diagnostics["recipe"].tolist() == ["a width=8", "a width=12"]


def test_the_shipped_study_runs_at_a_small_size(home, tmp_path):
    fields = read_toml(BUILT_IN_STUDIES / "artificial_vintaging.toml")
    small = {"seasons": [worlds.SEASON], "seeds": 1, "first_seed": 0, "every_recipe": QUICK | {"epochs": 1}}
    result = run(home, study_file(tmp_path, **fields | small))
    assert len(result.ranking["mean"].dropna()) == len(result.choices) == 10
    assert set(result.choices["training seasons"]) == {"2025-26: 2022-23 2023-24 2024-25"}
    assert "leave_one_season_out folds, reported inputs" in describe_study(result)


def test_the_bootstrap_interval_covers_the_truth_and_excludes_zero_for_a_real_gain():
    problem, generator = worlds.small_world().problem, np.random.default_rng(0)

    def totals(ratio):
        wis = generator.gamma(20, ratio / 20, (28, len(problem.locations)))
        return Totals(problem, {("2025-26", "wk inc flu hosp"): np.stack([wis, np.ones_like(wis)], -1)})

    found = paired_difference({0: totals(0.8), 1: totals(0.8), 5: totals(9)}, {0: totals(1), 1: totals(1)})
    assert found["low"] < -0.2 < found["high"] < 0
    assert found["seeds_better"] == 2
    assert (block_draws(26, generator).sum(axis=1) == 26).all()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"history_source": "finalized", "history_correction": True}, "corrects artificial histories"),
        ({"reconstruction_labels": True, "history_correction": True}, "needs errors to undo"),
        ({"corrector_examples": "synthetic_then_real"}, "corrector_model = 'mlp'"),
        ({"features": ["known_final"]}, "history_source = 'reported'"),
        ({"two_stage": True}, "head = 'sampled'"),
        ({"exchange": "joint_attention"}, "change fit_by"),
        ({"fit_by": "all", "extra_epidemics": ["old flu"]}, "fit_by = 'pooled'"),
        ({"patience": 5}, "schedule = 'constant'"),
        ({"pilot_method": "errors"}, "unknown field 'pilot_method'"),
        ({"width": 10**9}, "less than or equal to 1024"),
    ],
)
def test_an_invalid_recipe_is_refused_with_the_reason(fields, reason):
    with pytest.raises(ChromantisError, match=reason):
        NetworkRecipe.from_fields(fields, "recipe.toml")


def test_a_recipe_file_inherits_from_its_base_and_a_mixture_passes_fields_on(home, tmp_path):
    (tmp_path / "my recipe.toml").write_text('base = "B7"\nepochs = 7')
    book = RecipeBook(home)
    members = book.members(book.resolve(str(tmp_path / "my recipe.toml")))
    assert [(recipe.width, recipe.epochs) for recipe in members.values()] == [(96, 7), (96, 7), (256, 7)]
    (tmp_path / "loop.toml").write_text('members = { "loop.toml" = 1 }')
    with pytest.raises(ChromantisError, match="contains itself"):
        book.resolve(str(tmp_path / "loop.toml"))


def test_a_home_recipe_with_a_built_in_name_is_refused_not_ignored(home):
    worlds.save_recipe(home, "own_network")
    with pytest.raises(ChromantisError, match="Rename it"):
        RecipeBook(home).resolve("default")

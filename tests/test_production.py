"""Releases, every hub target, reproduction and submission, on the small world."""

import json
import shutil
import subprocess
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
import yaml

from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.targets import all_rows
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.production import outlooks
from chromantis_assets.production.comparison import compare
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.reproduction import NotReproduced, reproduce
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.submitting import submit
from chromantis_assets.production.track_record import score_earlier
from chromantis_assets.production.weekly import publish
from chromantis_assets.scoring.target_scores import task_scores
from chromantis_assets.stages import plans
from chromantis_assets.stages.ensembles import Seeds, ensemble
from chromantis_assets.stages.forecasting import forecast_rounds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_models.combining.categories import CATEGORIES
from chromantis_models.combining.peaks import peak_forecast
from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.network.family import Networks
from tests import worlds
from tests.production_worlds import FLU, FLU_ED, TEAM, forecast, read, set_up_production, wednesday

FIRST, SECOND, THIRD = worlds.ROUNDS[:3]
HUBS = ("flusight", "covid", "rsv")


@pytest.fixture(scope="module")
def submitted(ingested_home, tmp_path_factory):
    """A home with a current release, and a forecast of the second round that was made in time."""
    home = set_up_production(Home(shutil.copytree(ingested_home.path, tmp_path_factory.mktemp("production") / "home")))
    Releases(home).promote(Blueprint(Workspace.open(home)).fit(SECOND).name)
    assert forecast(home, SECOND).record.fallback_because is None
    return home


@pytest.fixture
def home(submitted, tmp_path):
    return Home(shutil.copytree(submitted.path, tmp_path / "home"))


def test_the_command_writes_every_target_of_every_hub_and_scores_the_earlier_round(chromantis, home, tmp_path):
    (home.path / "team.toml").write_text(TEAM)
    done = chromantis(home, "forecast", "--round", THIRD, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert f"Release: {Releases(home).current}" in done.stdout
    assert "earlier submissions" in done.stdout
    calendar = Workspace.open(home).calendar
    for hub in HUBS:
        (path,) = (tmp_path / "out" / hub).glob("model-output/*/*")
        verdict, rows = validate(calendar, hub, path, wednesday(THIRD)), read(path)
        assert (verdict.failures, verdict.notes) == ([], [])
        asked = {
            (task.allowed("target")[0], kind) for task in calendar.round(hub, THIRD).tasks for kind in task.output_types
        }
        assert set(zip(rows["target"], rows["output_type"], strict=True)) == asked
        assert set(rows["horizon"].dropna()) == {-1, 0, 1, 2, 3}
        metadata = yaml.safe_load((tmp_path / "out" / hub / "model-metadata" / "simulated-default.yml").read_text())
        assert ("designated_github_users" in metadata) == (hub != "flusight")


def test_production_submits_the_quantiles_that_a_backtest_scores(home):
    workspace, key = Workspace.open(home), FoldKey(recipe="mixed", period=str(SECOND))
    for name in ("tiny_quantiles", "tiny_paths"):
        worlds.save_recipe(
            home, name, **read_toml(home.path / "recipes" / f"{name}.toml") | {"evaluation_members": 200}
        )
    for plan in plans.FoldPlan.of_members(workspace, key):
        forecast_rounds(plan, [0])
    (expected,) = ensemble(workspace, key, Seeds()).forecasts()
    rows = Submission.of(home, SECOND).rows().query(f"target == '{FLU}' and horizon >= 0")
    assert rows["value"].tolist() == expected.quantiles[0].round().ravel().tolist()


def test_samples_are_trajectories_that_agree_with_the_quantiles(submitted):
    rows = read(Submission.of(submitted, SECOND).file("covid")).query(
        "location == 'US' and target == 'wk inc covid prop ed visits'"
    )
    paths = rows.query("output_type == 'sample'").pivot(index="output_type_id", columns="horizon", values="value")
    medians = rows.query("output_type_id == '0.5' and horizon >= 0")["value"]
    assert paths.shape == (200, 4)
    np.testing.assert_allclose(paths.median(), medians, rtol=0.01)
    outlook = outlooks.Outlooks(
        Workspace.open(submitted),
        Workspace.open(submitted).calendar.round("covid", SECOND),
        (),
        Releases(submitted).all()[0],
    ).outlook
    for horizon, own in enumerate(outlook.forecast.paths[4, 0]):
        assert paths[horizon].iloc[own.argsort(kind="stable")].is_monotonic_increasing


def test_horizon_minus_one_corrects_the_newest_week_toward_its_final_value(submitted, world):
    (nation,) = (
        c for c in Submission.of(submitted, SECOND).record.corrections if (c.target, c.location) == (FLU, "US")
    )
    final = world.release(worlds.ORIGINS[-1])[world.weeks.index(SECOND - WEEK), 0, 0]
    assert nation.reported == world.release(SECOND - WEEK)[-1, 0, 0]
    assert abs(nation.corrected - final) < abs(nation.reported - final)
    assert nation.low < nation.corrected < nation.high


def test_the_baselines_rate_changes_do_not_take_a_revision_for_a_decrease(submitted):
    workspace = Workspace.open(submitted)
    round_ = workspace.calendar.round("flusight", SECOND)
    outlook = outlooks.Outlooks(workspace, round_, (), None).outlook
    revised = replace(outlook, newest=replace(outlook.newest, quantiles=2 * outlook.newest.quantiles))
    rows = all_rows(round_, revised).to_pandas().query("output_type == 'pmf' and location == 'US' and horizon == 0")
    chances = rows.set_index("output_type_id")["value"]
    assert chances.filter(like="decrease").sum() == pytest.approx(chances.filter(like="increase").sum(), abs=0.03)


def test_horizon_minus_one_has_a_spread_for_every_target_even_without_a_release(submitted):
    workspace = Workspace.open(submitted)
    round_ = workspace.calendar.round("flusight", SECOND)
    for release in (Releases(submitted).all()[0], None):
        quantiles = outlooks.Outlooks(workspace, round_, (), release).outlook.newest.quantiles
        assert (quantiles[..., -1] > quantiles[..., 0]).all()


@pytest.mark.parametrize(
    ("change", "population", "horizon", "category"),
    [
        (9, 1e5, 0, "stable"),
        (10, 1e5, 0, "large_increase"),
        (29, 1e7, 0, "stable"),
        (-30, 1e7, 0, "decrease"),
        (300, 1e7, 1, "increase"),
        (-301, 1e7, 1, "large_decrease"),
        (99, 1e7, 3, "stable"),
    ],
)
def test_rate_changes_fall_into_the_hubs_categories(change, population, horizon, category):
    assert CATEGORIES[built_in_hub("flusight").rate_change.category(np.array(change), population, horizon)] == category


def peaks_of(history, future, reference_date):
    problem = worlds.small_world().problem
    weeks = [date(2025, 11, 22) + number * WEEK for number in range(27)]

    def certain(values):
        own = problem.model_copy(update={"horizons": tuple(range(len(values)))})
        cells = np.broadcast_to(np.array(values, float)[:, None], (6, 7, len(values), 23))
        return Forecast(own, reference_date, cells, cells)

    peaks = peak_forecast(np.tile(np.array(history, float)[:, None], 7), certain(future[:4]), certain(future), 0, weeks)
    return peaks.size[0, 11], dict(zip(weeks, peaks.week[0], strict=True))


def test_a_path_that_peaks_after_the_listed_weeks_peaks_in_its_highest_listed_one():
    size, chances = peaks_of([10] * 30, [100, 300, 1000, 9000, 50], date(2026, 5, 9))
    assert (len(chances), max(chances, key=chances.get)) == (27, date(2026, 5, 23))
    assert sum(chances.values()) == pytest.approx(1)
    assert size == pytest.approx(1000, rel=0.05)


def test_a_peak_that_has_passed_is_still_forecast():
    size, chances = peaks_of([10] * 20 + [5000, 900, 300], [100] * 30, date(2026, 1, 24))
    assert chances[date(2026, 1, 3)] > 0.95
    assert size == pytest.approx(5000, rel=0.02)


def test_rate_change_scores_match_a_calculation_by_hand(submitted, world):
    rows, final = Submission.of(submitted, SECOND).rows(), world.release(worlds.ORIGINS[-1])[:, 0, 2]
    change = final[world.weeks.index(SECOND + WEEK)] - final[world.weeks.index(SECOND - WEEK)]
    happened = built_in_hub("flusight").rate_change.category(change, world.population[2], 1)
    chances = rows.query("output_type == 'pmf' and location == '06' and horizon == 1")["value"].to_numpy()
    scores = task_scores(Workspace.open(submitted).calendar, rows).query("location == '06' and horizon == 1")
    assert dict(zip(scores["metric"], scores["score"], strict=True)) == pytest.approx(
        {
            "log score": -np.log(chances[happened]),
            "ranked probability": ((chances.cumsum() - (np.arange(5) >= happened)) ** 2).sum(),
        }
    )


def test_only_earlier_rounds_are_scored(home):
    assert score_earlier(Workspace.open(home), SECOND).empty
    summary = score_earlier(Workspace.open(home), THIRD).set_index("target")
    assert summary.loc[FLU, "rounds"] == 1
    assert summary.loc[FLU, "relative"] > 0


def test_a_release_outlives_its_recipes_its_cached_fits_and_a_change_of_code(home, monkeypatch):
    before = Submission.of(home, SECOND)
    shutil.rmtree(home.path / "models")
    shutil.rmtree(home.path / "recipes")
    monkeypatch.setattr(Networks, "version", 2)
    assert forecast(home, SECOND, wednesday(SECOND, 18)) == before
    assert not (home.path / "models").exists()


def test_a_release_outlives_settings_that_the_code_has_dropped(home, tmp_path):
    releases, before = Releases(home), Submission.of(home, SECOND).record
    release = releases[before.release]
    (seed,) = release.season.seeds
    folder = shutil.copytree(releases.verified(seed.fit), tmp_path / "older")
    fields = json.loads((folder / "fit.json").read_text())
    fields["recipe"]["retired"] = fields["problem"]["targets"][0]["retired"] = True
    (folder / "fit.json").write_text(json.dumps(fields))
    season = release.season.model_copy(update={"seeds": (seed.model_copy(update={"fit": releases.pin(folder)}),)})
    older = release.model_copy(update={"season": season, "problem": release.problem | {"retired": True}})
    releases.add(older)
    assert forecast(home, SECOND, wednesday(SECOND, 18), release=older.name).record.files == before.files


def test_a_changed_pinned_file_or_view_is_refused(home):
    releases = Releases(home)
    name = releases.current
    weights = next((releases.folder / "pinned").glob("*/fit.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-1] + b"?")
    with pytest.raises(ChromantisError, match="not the file that its release pinned"):
        releases.promote(name)
    manifest = releases.folder / f"{name}.json"
    manifest.write_text(manifest.read_text().replace('"corrected"', '"raw"'))
    with pytest.raises(ChromantisError, match="was changed after"):
        releases[name]
    with pytest.raises(ChromantisError, match="ranked in the corrected view"):
        Blueprint(Workspace.open(home)).require_view("raw")


def test_a_release_never_serves_a_round_before_its_cutoff(home):
    current = Releases(home).current
    with pytest.raises(ChromantisError, match="after the deadline"):
        forecast(home, FIRST, release=current)
    fitted = Releases(home)[forecast(home, FIRST).record.release]
    assert (fitted.cutoff, Releases(home).current) == (wednesday(FIRST, 23), current)


def test_promoting_and_rolling_back_change_the_files_and_bring_them_back(home):
    releases, workspace, before = Releases(home), Workspace.open(home), Submission.of(home, SECOND).record
    candidate = Blueprint(workspace, "baseline").fit(SECOND)
    assert compare(workspace, candidate, candidate, SECOND)["medians apart, %"].eq(0).all()
    assert compare(workspace, releases[before.release], candidate, SECOND)["medians apart, %"].gt(0).any()
    releases.promote(candidate.name)
    assert forecast(home, SECOND, wednesday(SECOND, 18)).record.files != before.files
    releases.roll_back()
    forecast(home, SECOND, wednesday(SECOND, 19))
    assert Submission.of(home, SECOND).record.files == before.files
    with pytest.raises(ChromantisError, match="none to roll back to"):
        releases.roll_back()


def test_a_closed_round_is_replayed_as_it_was_whatever_changed_since(home, caplog):
    original = Submission.of(home, SECOND)
    Releases(home).promote(Blueprint(Workspace.open(home), "baseline").fit(FIRST).name)
    (home.path / "overrides.toml").write_text('[[exclude]]\nlocation = "06"\nreason = "later"')
    (home.path / "deadlines.toml").write_text(f"[flusight]\n{SECOND} = {SECOND + timedelta(days=5)}")
    assert forecast(home, SECOND, wednesday(SECOND) + 9 * WEEK) == original
    assert "differently" not in caplog.text


def test_a_reproduction_notices_other_bytes(home, monkeypatch):
    monkeypatch.setattr(outlooks, "SEASON_PATHS", 300)
    with pytest.raises(NotReproduced, match="files for flusight of"):
        reproduce(home, Submission.of(home, SECOND))


def test_overrides_mask_a_point_leave_out_a_location_and_go_into_the_record(home):
    before = read(Submission.of(home, SECOND).file("flusight"))
    (home.path / "overrides.toml").write_text(
        f'[[exclude]]\nlocation = "CA"\ntarget = "{FLU}"\nweek = {SECOND - WEEK}\nreason = "half the hospitals"\n'
        f'[[exclude]]\nlocation = 56\ntarget = "{FLU_ED}"\nreason = "outage"\n'
        f'[[exclude]]\nlocation = "01"\nrounds = [{FIRST}]\nreason = "another round"\n'
    )
    submission = forecast(home, SECOND, wednesday(SECOND, 18))
    record, rows = submission.record, read(submission.file("flusight"))
    assert [entry.reason for entry in record.overrides] == ["half the hospitals", "outage"]
    assert record.omitted == {FLU_ED: {"56": "override: outage"}}
    assert [(c.week, c.reason) for c in record.masked if c.location == "06"] == [
        (SECOND - WEEK, "override: half the hospitals")
    ]
    assert {(c.target, c.location) for c in record.masked if c.is_excluded} == {(FLU, "06"), (FLU_ED, "56")}
    assert (record.excludes(FLU_ED, "56"), record.excludes(FLU, "06")) == (True, False)
    assert FLU_ED not in set(rows.query("location == '56'")["target"])
    median = f"location == '06' and target == '{FLU}' and output_type_id == '0.5' and horizon == 0"
    assert rows.query(median)["value"].item() != before.query(median)["value"].item()
    assert len(rows.query("location == '06' and output_type == 'pmf' and horizon >= 0")) == 20
    reproduce(home, submission)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('location = "06"', "'exclude.0.reason' is required"),
        ('location = "Atlantis"\nreason = "x"', "is not a state"),
        ('location = "06"\nreason = "x"\ntarget = "flu"', "Choose one of"),
        ('location = "06"\nreason = "x"\nweek = 2025-12-03', "such as 2025-12-06"),
    ],
)
def test_a_mistake_in_the_overrides_is_named(home, entry, message):
    (home.path / "overrides.toml").write_text(f"[[exclude]]\n{entry}")
    with pytest.raises(ChromantisError, match=message):
        forecast(home, SECOND)


def test_another_format_replaces_the_published_file(home, tmp_path):
    workspace = Workspace.open(home)
    publish(workspace, Submission.of(home, SECOND), tmp_path / "out")
    paths = publish(workspace, forecast(home, SECOND, wednesday(SECOND, 18), file_format="parquet"), tmp_path / "out")
    assert sorted(tmp_path.glob("out/*/model-output/*/*")) == sorted(paths)
    assert not validate(workspace.calendar, "flusight", paths[0], wednesday(SECOND)).failures


def git(folder, *arguments):
    return subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def fork(mirror, tmp_path):
    git(tmp_path, "clone", mirror / "hubs" / "rsv.bundle", "fork")
    git(tmp_path / "fork", "config", "user.name", "Test")
    git(tmp_path / "fork", "config", "user.email", "test@team.example")
    return tmp_path / "fork"


def test_submit_commits_on_a_branch_and_leaves_the_users_work_alone(home, fork):
    def submitted_at(now):
        return " ".join(submit(Workspace.open(home), SECOND, {"rsv": fork}, now))

    (fork / "notes.txt").write_text("mine")
    git(fork, "add", "notes.txt")
    status, branch = git(fork, "status"), f"simulated-default-{SECOND}"
    with pytest.raises(ChromantisError, match=r"team\.toml"):
        submitted_at(wednesday(SECOND))
    (home.path / "team.toml").write_text(TEAM)
    assert f"push origin {branch}" in submitted_at(wednesday(SECOND))
    assert "already committed" in submitted_at(wednesday(SECOND))
    name = f"model-output/simulated-default/{SECOND}-simulated-default.csv"
    assert git(fork, "diff", "--name-only", "main", branch).split() == ["model-metadata/simulated-default.yml", name]
    assert git(fork, "show", f"{branch}:{name}") == Submission.of(home, SECOND).content("rsv").decode()
    assert git(fork, "status") == status

    git(fork, "merge", branch)
    forecast(home, SECOND, wednesday(SECOND, 18), recipe="baseline")
    with pytest.raises(ChromantisError, match="valid_file_status"):
        submitted_at(wednesday(THIRD))
    assert "rsv: committed" in submitted_at(wednesday(SECOND, 19))

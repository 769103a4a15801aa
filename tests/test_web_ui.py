"""What someone who launches runs from the web UI is offered, refused and told."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from chromantis_assets.definitions import defs, models, partitions, release, report, weekly
from chromantis_assets.definitions.steps import for_the_web_ui
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.production.watch import open_round
from chromantis_assets.storage.home import Home
from tests import worlds
from tests.production_worlds import set_up_production

FIRST, SECOND = worlds.ROUNDS[:2]
FORECAST = weekly.production_forecast


@pytest.fixture
def instance(home, monkeypatch):
    monkeypatch.setenv("CHROMANTIS_HOME", str(set_up_production(home).path))
    with dg.DagsterInstance.ephemeral() as made:
        partitions.register_rounds(made, home)
        yield made


def launch(instance, asset, key=None, **config):
    return dg.materialize(
        defs.assets,
        {"ops": {asset.op.name: {"config": config}}} if config else None,
        instance,
        defs.resources,
        key and str(key),
        raise_on_error=False,
        selection=[asset],
    )


def refusal(result):
    """The failure's sentences, which must have no other error beneath them."""
    (event,) = result.get_step_failure_events()
    failure = event.step_failure_data
    assert (failure.error.cause, failure.error.context) == (None, None)
    return failure.user_failure_data.description


def test_the_dialog_lists_the_hubs_rounds_and_ends_on_the_open_one(home, tmp_path):
    day = str(open_round(home, datetime.now(UTC)))
    with dg.DagsterInstance.ephemeral() as instance:
        partitions.register_rounds(instance, Home(tmp_path / "before any ingest"))
        assert instance.get_dynamic_partitions("round") == [day]
        partitions.register_rounds(instance, home)
        assert instance.get_dynamic_partitions("round") == [*map(str, worlds.ROUNDS), day]


@pytest.mark.parametrize(
    ("asset", "key", "config", "sentence"),
    [
        (FORECAST, FIRST, {"seeds": 0}, "0 seeds are asked for. Choose from 1"),
        (FORECAST, FIRST, {"release": "a", "recipe": "b"}, "Give `release` or `recipe`, not both."),
        (FORECAST, worlds.ROUND_WITHOUT_RELEASE, {}, "run the job refresh_data, or set `allow_stale: true`"),
        (FORECAST, "12/06/2025", {}, "Write its Saturday as YYYY-MM-DD."),
        (release.release, None, {"reference_date": "12/06/2025"}, "Write its Saturday as YYYY-MM-DD."),
        (report.report, None, {"reference_date": "12/06/2025"}, "Write its Saturday as YYYY-MM-DD."),
        (models.forecasters, "tiny@2025-26|10-12", {}, "The seed '10-12' is not a whole number."),
        (models.forecasters, "tiny@2025-13-45|0", {}, "Write its Saturday as YYYY-MM-DD."),
    ],
)
def test_bad_input_is_refused_in_the_launchpads_words(home, instance, asset, key, config, sentence):
    keys = {"round": ["12/06/2025"], "seed": ["0", "10-12"], "fold": ["tiny@2025-26", "tiny@2025-13-45"]}
    for name, added in keys.items():
        instance.add_dynamic_partitions(name, added)
    said = refusal(launch(instance, asset, key, **config))
    assert sentence in said
    assert "--" not in said
    assert Submission.all(home) == []


def test_a_users_path_and_a_whole_command_keep_their_flags():
    message = "There is no /data/--out or --outbox. Run `chromantis forecast --round 2025-12-06`."
    assert for_the_web_ui(message) == message


def test_a_fallback_stays_red_on_its_round_and_an_earlier_round_asks_before_it_fits(home, instance):
    def passed(day, **config):
        evaluations = launch(instance, FORECAST, day, **config).get_asset_check_evaluations()
        (check,) = [one for one in evaluations if one.check_name == "model_gave_the_forecast"]
        assert check.partition == str(day)
        return check.passed

    assert passed(SECOND)
    assert "set `allow_fit: true`" in refusal(launch(instance, FORECAST, FIRST))
    assert len(Releases(home).all()) == 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("chromantis_assets.stages.training.train", lambda _: 1 / 0)
        assert not passed(FIRST, allow_fit=True)


def test_failed_scores_leave_the_run_a_success_once_the_files_are_out(home, instance, monkeypatch):
    monkeypatch.setattr(weekly, "score_earlier", lambda *_: 1 / 0)
    monkeypatch.setattr("chromantis_assets.reports.report.write_report", lambda *_: 1 / 0)
    config = {"ops": {"production_forecast": {"config": {"recipe": "baseline"}}}}
    result = defs.resolve_job_def("production").execute_in_process(config, instance, str(FIRST))
    observed = {event.asset_key.to_user_string() for event in result.get_asset_observation_events()}
    assert observed == {"submission_scores", "report"}
    assert list((home.path / "outbox").rglob("*.csv"))
    assert not launch(instance, weekly.submission_scores, FIRST).success

"""FluSight's bounds and metadata from 2026-27."""

from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow as pa
import pytest
import yaml

from chromantis_assets.hubs.export import rows_for, write_hub_file
from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.team import metadata_text
from chromantis_assets.hubs.validation.submission import validate
from chromantis_models.families.baseline import baseline_forecast
from tests import worlds
from tests.production_worlds import FLU, FLU_ED, TEAM, wednesday

DAY, WYOMING = worlds.ROUNDS[0], "56"


@pytest.fixture(scope="module")
def forecast():
    return baseline_forecast(worlds.panel())


@pytest.fixture
def bounds_in_force(calendar, monkeypatch):
    """The simulated rounds are from before the bounds."""
    hub = calendar.hubs["flusight"]
    earlier = tuple(bound.model_copy(update={"first_round": DAY}) for bound in hub.bounds)
    monkeypatch.setitem(calendar.hubs.by_name, hub.name, hub.model_copy(update={"bounds": earlier}))


def verdict_with_top(value, target, calendar, round_, forecast, folder):
    rows = rows_for(round_, forecast).to_pandas()
    is_top = (rows["target"] == target) & (rows["location"] == WYOMING) & (rows["output_type_id"] == "0.99")
    rows.loc[is_top, "value"] = value
    rows.to_csv(path := folder / f"{DAY}-team-model.csv", index=False)
    return validate(calendar, "flusight", path, wednesday(DAY))


@pytest.mark.parametrize(("target", "step"), [(FLU_ED, 1e-6), (FLU, 1)])
def test_a_quantile_at_the_bound_passes_and_one_above_fails(
    calendar, round_, forecast, tmp_path, bounds_in_force, target, step
):
    bound = 0.25 if target == FLU_ED else round_.populations[WYOMING] * 3 // 10
    at, above = (verdict_with_top(top, target, calendar, round_, forecast, tmp_path) for top in (bound, bound + step))
    assert (at.failures, [failure.rule for failure in above.failures]) == ([], ["value_max"])


def test_a_round_from_before_the_bounds_gets_only_a_note(calendar, round_, forecast, tmp_path):
    verdict = verdict_with_top(0.3, FLU_ED, calendar, round_, forecast, tmp_path)
    assert verdict.failures == []
    assert "value_max" in [note.rule for note in verdict.notes]


def test_the_bounds_hold_from_the_first_round_of_2026_27():
    assert all(date(2026, 5, 30) < bound.first_round <= date(2026, 10, 10) for bound in built_in_hub("flusight").bounds)


def test_30_percent_of_a_population_is_not_lost_to_rounding():
    (bound,) = (bound for bound in built_in_hub("flusight").bounds if bound.target == FLU)
    populations = np.arange(500_000, 600_000, 10)
    np.testing.assert_array_equal(bound.limits(populations), populations * 3 // 10)


def test_our_own_files_stop_at_their_hubs_bounds(calendar, round_, forecast, tmp_path, bounds_in_force):
    wild = replace(forecast, quantiles=np.where(np.arange(23) == 22, np.float32(1e9), forecast.quantiles))
    write_hub_file(rows_for(round_, wild), round_, "team-model", tmp_path)
    rows = pa.concat_tables(rows_for(calendar.round(hub, DAY), wild) for hub in ("flusight", "covid")).to_pandas()
    largest = rows[rows["location"] == WYOMING].groupby("target")["value"].max()
    assert largest[[FLU_ED, FLU]].tolist() == [0.25, round_.populations[WYOMING] * 3 // 10]
    assert largest["wk inc covid prop ed visits"] == 1


def test_baseline_model_goes_only_to_a_hub_whose_schema_has_it(home, round_):
    (home.path / "team.toml").write_text(f"{TEAM}baseline_model = false\n")
    schema = round_.metadata_schema
    newer = schema | {"properties": schema["properties"] | {"baseline_model": {"type": "boolean"}}}
    before, after = (
        yaml.safe_load(metadata_text(home, replace(round_, metadata_schema=own), "team-model"))
        for own in (schema, newer)
    )
    assert "baseline_model" not in before
    assert after["baseline_model"] is False

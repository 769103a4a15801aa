"""Each check has a file that breaks it and no other."""

import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
import yaml

from chromantis_assets.hubs.config import ModelTask
from chromantis_assets.hubs.export import write_hub_file
from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.hubs.targets import Outlook, all_rows
from chromantis_assets.hubs.team import metadata_text
from chromantis_assets.hubs.validation.contents import check_contents
from chromantis_assets.hubs.validation.findings import InvalidFile
from chromantis_assets.hubs.validation.submission import check_window, is_open, published_expectations, validate
from chromantis_assets.warehouse.archive import Archive
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.baseline import baseline_forecast
from tests import worlds
from tests.eastern import eastern
from tests.production_worlds import FLU, FLU_ED, TEAM, wednesday

DAY, NOW = worlds.ROUNDS[0], wednesday(worlds.ROUNDS[0])
NAME = f"{DAY}-team-model.csv"


@pytest.fixture(scope="module")
def table(round_):
    panel = worlds.panel()
    forecast = baseline_forecast(panel)
    newest = replace(
        forecast,
        problem=panel.problem.model_copy(update={"horizons": (-1,)}),
        quantiles=forecast.quantiles[:, :, :1],
        paths=None,
    )
    return all_rows(round_, Outlook(panel, forecast, newest))


@pytest.fixture
def rows(table):
    return table.cast(pa.schema([(name, pa.string()) for name in table.column_names])).to_pandas()


def saved(rows, folder, name=NAME, **options):
    folder.mkdir(parents=True, exist_ok=True)
    rows.to_csv(folder / name, index=False, **options)
    return folder / name


def broken(calendar, path, hub="flusight"):
    return {finding.rule for finding in validate(calendar, hub, path, NOW).failures}


def where(rows, **cells):
    return np.logical_and.reduce([rows[name] == text for name, text in cells.items()])


def put(column, text, **cells):
    return lambda rows: rows.assign(**{column: rows[column].mask(where(rows, **cells), text)})


def drop(**cells):
    return lambda rows: rows[~where(rows, **cells)]


def sample_ids(change):
    def changed(rows):
        is_sample = rows["output_type"] == "sample"
        return rows.assign(output_type_id=rows["output_type_id"].mask(is_sample, change(rows)))

    return changed


ONE = {"target": FLU, "location": "06", "horizon": "1"}
TOP, FIRST_SAMPLE = ONE | {"output_type_id": "0.99"}, "s10000001"
BREAKS = [
    ("valid_round_id_col", lambda rows: rows.rename(columns={"reference_date": "forecast_date"})),
    ("unique_round_id", put("reference_date", str(DAY + WEEK), **TOP)),
    ("unique_round_id", lambda rows: rows[:0]),
    ("match_round_id", lambda rows: rows.assign(reference_date=str(DAY + WEEK))),
    ("colnames", lambda rows: rows.assign(model="ours")),
    ("colnames", lambda rows: rows.drop(columns="horizon")),
    ("col_types", put("value", "many", **TOP)),
    ("valid_vals", put("location", "6", location="06")),
    ("valid_vals", put("output_type_id", "0.10", output_type_id="0.1")),
    ("valid_vals", put("output_type_id", "s" * 16, output_type_id=FIRST_SAMPLE)),
    ("rows_unique", lambda rows: pd.concat([rows, rows[:1]])),
    ("req_vals", drop(**TOP)),
    ("value_col_valid", put("value", "-1", **ONE, output_type_id="0.01")),
    ("value_col_valid", put("value", "NA", **TOP)),
    ("value_col_non_desc", put("value", "0", **TOP)),
    ("value_col_sum1", put("value", "0.9999999", location="06", horizon="1", output_type_id="stable")),
    ("spl_mt_unique", sample_ids(lambda rows: rows["location"] + rows["output_type_id"].str[-3:])),
    ("spl_compound_taskid_set", sample_ids(lambda rows: rows["output_type_id"] + rows["horizon"])),
    ("spl_compound_tid", put("output_type_id", FIRST_SAMPLE, output_type_id="s10001001")),
    ("spl_non_compound_tid", drop(output_type_id=FIRST_SAMPLE, horizon="3")),
    ("spl_n", drop(output_type_id=FIRST_SAMPLE)),
    ("horizon_timediff", put("target_end_date", str(DAY), **ONE, output_type="quantile")),
    ("counts_lt_popn", put("value", "900000000", **TOP)),
]


@pytest.mark.parametrize(("rule", "change"), BREAKS, ids=[rule for rule, _ in BREAKS])
def test_a_file_that_breaks_one_rule_fails_that_rule_alone(calendar, rows, tmp_path, rule, change):
    assert broken(calendar, saved(change(rows), tmp_path)) == {rule}


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda rows: rows, {}),
        (lambda rows: rows[rows.columns[::-1]].sample(frac=1, random_state=0), {}),
        (lambda rows: rows, {"lineterminator": "\r\n", "encoding": "utf-8-sig", "quoting": 1}),
        (drop(location="06"), {}),
        (sample_ids(lambda rows: rows["output_type_id"].str[:2] + rows["output_type_id"].str[-3:]), {}),
    ],
    ids=["as written", "in any order", "from Windows", "without a location", "samples joint over locations"],
)
def test_what_the_hub_takes_is_accepted(calendar, rows, tmp_path, change, options):
    assert broken(calendar, saved(change(rows), tmp_path, **options)) == set()


@pytest.mark.parametrize(
    ("rule", "place"),
    [
        ("file_name", f"{DAY}-team-our model.csv"),
        ("file_name", "2025-13-06-team-model.csv"),
        ("round_id_valid", "2031-01-04-team-model.csv"),
        ("file_format", f"{DAY}-team-model.tsv"),
        ("file_read", f"{DAY}-team-model.parquet"),
        ("file_location", f"model-output/team-other/{NAME}"),
    ],
)
def test_a_wrong_name_or_place_fails_its_rule(calendar, rows, tmp_path, rule, place):
    assert broken(calendar, saved(rows, (tmp_path / place).parent, (tmp_path / place).name)) == {rule}


def test_an_absent_file_a_second_file_and_an_absent_configuration_fail(calendar, ingested_home, rows, tmp_path):
    assert broken(calendar, tmp_path / NAME) == {"file_exists"}
    path = saved(rows, tmp_path / "model-output" / "team-model")
    unconfigured = Calendar(Archive(ingested_home))
    unconfigured.archive.documents = lambda hub, name: [(NOW, "{")]
    assert broken(unconfigured, path) == {"valid_config"}
    path.with_suffix(".parquet").touch()
    assert broken(calendar, path) == {"file_n"}


def test_parquet_needs_the_hubs_types(calendar, round_, table, tmp_path):
    path = write_hub_file(table, round_, "team-model", tmp_path, "parquet")
    assert broken(calendar, path) == set()
    parquet.write_table(table.set_column(0, "reference_date", table["reference_date"].cast(pa.string())), path)
    assert broken(calendar, path) == {"col_types"}


def reconfigured(round_, change):
    return replace(round_, tasks=tuple(ModelTask(*change(task.spec, task.round_spec)) for task in round_.tasks))


def test_checks_follow_the_hubs_configuration(round_, rows):
    def failures(rows, change):
        found = check_contents(
            pa.Table.from_pandas(rows, preserve_index=False),
            reconfigured(replace(round_, host=built_in_hub("covid")), change),
            is_typed=False,
        )
        return {finding.rule for finding in found[1]}

    def derived(spec, round_spec):
        return spec, round_spec | {"derived_task_ids": ["target_end_date"]}

    def quantiles_required(spec, round_spec):
        types = {name: own | {"is_required": name == "quantile"} for name, own in spec["output_type"].items()}
        return spec | {"output_type": types}, round_spec

    def nation_required(spec, round_spec):
        location = {"required": ["US"], "optional": list(worlds.LOCATIONS[1:])}
        return spec | {"task_ids": spec["task_ids"] | {"location": location}}, round_spec

    assert failures(put("target_end_date", "2031-01-04", **TOP)(rows), derived) == {"derived_task_id_vals"}
    for change, fewer in (
        (quantiles_required, drop(**ONE, output_type="quantile")),
        (nation_required, drop(location="US")),
    ):
        assert (failures(rows, change), failures(fewer(rows), derived)) == (set(), set())
        assert failures(fewer(rows), change) == {"req_vals"}


@pytest.mark.parametrize(
    ("rule", "name", "changes"),
    [
        (None, "model-metadata/team-model.yml", {}),
        ("metadata_file_ext", "model-metadata/team-model.txt", {}),
        ("metadata_file_location", "elsewhere/team-model.yml", {}),
        ("metadata_matches_schema", "model-metadata/team-model.yml", {"designated_github_users": ["a"]}),
        ("metadata_file_name", "model-metadata/team-other.yml", {}),
    ],
)
def test_metadata_is_checked_rule_by_rule(calendar, home, round_, tmp_path, rule, name, changes):
    (home.path / "team.toml").write_text(TEAM)
    path = tmp_path / name
    path.parent.mkdir()
    path.write_text(yaml.dump(yaml.safe_load(metadata_text(home, round_, "team-model")) | changes))
    assert broken(calendar, path) == {rule} - {None}


def test_metadata_needs_its_file_and_the_hubs_schema(calendar, tmp_path):
    path = tmp_path / "model-metadata" / "team-model.yml"
    assert broken(calendar, path) == {"metadata_file_exists"}
    before_the_hub = eastern(date(2020, 1, 1), 0)
    assert [f.rule for f in validate(calendar, "rsv", path, before_the_hub).failures] == ["metadata_schema_exists"]


def test_absent_metadata_and_a_closed_window_are_only_noted(calendar, rows, tmp_path):
    path = saved(rows, tmp_path / "model-output" / "team-model")
    verdict = validate(calendar, "flusight", path, NOW + WEEK)
    assert (verdict.failures, {note.rule for note in verdict.notes}) == ([], {"metadata_exists", "submission_time"})
    assert [note.rule for note in validate(calendar, "flusight", path, NOW).notes] == ["metadata_exists"]


def test_a_moved_deadline_wins_over_the_configuration_and_the_disagreement_is_shown(round_):
    moved = replace(round_, reference_date=date(2024, 12, 28), deadline=eastern(date(2024, 12, 26), 23))
    now = eastern(date(2024, 12, 26), 12).replace(minute=23)
    (note,) = check_window(moved, now)
    assert is_open(moved, now)
    assert "ends the window on 2024-12-25" in note.message
    assert "2024-12-26 23:00" in note.message


@pytest.mark.parametrize(
    ("rule", "target", "factor"),
    [("whole_counts", FLU, 1.01), ("units", FLU_ED, 10), ("share_at_most_1", FLU_ED, 1000)],
)
def test_our_own_files_must_also_be_plausible(calendar, round_, table, tmp_path, rule, target, factor):
    rows = table.to_pandas()
    rows["value"] *= np.where(rows["target"] == target, factor, 1)
    wrong = table.set_column(7, "value", pa.array(rows["value"]))
    with pytest.raises(InvalidFile, match=rule):
        write_hub_file(wrong, round_, "team-model", tmp_path, expectations=published_expectations(calendar, round_))


def test_an_invalid_export_leaves_the_earlier_file_as_it_was(round_, table, tmp_path):
    path = write_hub_file(table, round_, "team-model", tmp_path)
    before = path.read_bytes()
    with pytest.raises(InvalidFile, match="req_vals"):
        write_hub_file(table[1:], round_, "team-model", tmp_path)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_the_command_names_the_rule_and_the_row_and_loads_no_heavy_library(ingested_home, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("CHROMANTIS_HOME", str(ingested_home.path))
    path = saved(put("value", "0", **TOP)(rows), tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "chromantis_assets", "validate", path, "--hub", "flusight"]
    done = subprocess.run(command, capture_output=True, text=True)
    *imports, message = done.stderr.splitlines()
    assert done.returncode == 1
    assert "[value_col_non_desc]" in message
    assert f"Row {where(rows, **TOP).argmax() + 1} " in message
    assert not {"torch", "dagster"} & {line.split("|")[-1].strip() for line in imports}


@pytest.mark.xdist_group("real data")
def test_the_teams_real_files_are_accepted(real_home, shared, tmp_path):
    calendar, count = Calendar(Archive(real_home)), 0
    for hub in ("flusight", "covid", "rsv"):
        clone = tmp_path / hub
        subprocess.run(["git", "clone", "-q", "--no-checkout", shared / "hubs" / f"{hub}.bundle", clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "-q", "HEAD", "--", "model-output/*-01-0[3-9]-*"], check=True)
        for path in clone.glob("model-output/*/*"):
            assert broken(calendar, path, hub) == set(), path
            count += 1
    assert count >= 15

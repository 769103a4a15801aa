"""An oversized file is refused before it is checked."""

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from chromantis_assets.hubs.local import whole_problem_task
from chromantis_assets.hubs.registry import built_in_hub
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.validation.limits import SizeLimit
from chromantis_assets.hubs.validation.metadata import check_metadata
from chromantis_assets.hubs.validation.submission import validate
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.problem import LOCAL_HUB
from tests import production_worlds, worlds

DAY = worlds.ROUNDS[0]
NOW = production_worlds.wednesday(DAY)
LONG_TEXTS = pa.DictionaryArray.from_arrays([0] * 21_000, ["x" * 5000])


def broken_rules(home, path):
    return [finding.rule for finding in validate(Workspace.open(home).calendar, "flusight", path, NOW).failures]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_over_the_limit_is_not_read(ingested_home, tmp_path, suffix):
    with (path := tmp_path / f"{DAY}-a-b.{suffix}").open("wb") as file:
        file.truncate(100_000_001)
    assert broken_rules(ingested_home, path) == ["file_size"]


@pytest.mark.parametrize(
    ("column", "keeps_type"),
    [
        (LONG_TEXTS, False),
        (LONG_TEXTS, True),
        (pa.nulls(1_000_001, pa.int8()), True),
    ],
    ids=["repeated text", "category", "rows"],
)
def test_a_small_file_that_unpacks_to_too_much_is_refused(ingested_home, tmp_path, column, keeps_type):
    parquet.write_table(
        pa.table({"location": column}), path := tmp_path / f"{DAY}-a-b.parquet", store_schema=keeps_type
    )
    assert path.stat().st_size < 50_000
    assert broken_rules(ingested_home, path) == ["file_size"]


def test_the_limit_leaves_room_for_the_files_of_the_largest_problem(ingested_home):
    places = tuple(map(str, range(1000)))
    problem = ingested_home.problem.model_copy(update={"locations": places, "horizons": tuple(range(53))})
    targets = tuple(target.model_copy(update={"hub": LOCAL_HUB}) for target in problem.targets)
    task = whole_problem_task(built_in_hub(LOCAL_HUB), problem.model_copy(update={"targets": targets}), DAY)
    assert SizeLimit.of(Round(built_in_hub(LOCAL_HUB), DAY, NOW, (task,))).rows > 6 * 1000 * 53 * 23


ALIASES = "\n".join(["a0: &a0 x", *(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12))])


@pytest.mark.parametrize("text", ["#" * 100_001, ALIASES, "&a [*a]"], ids=["long", "aliases", "endless"])
def test_metadata_over_the_limit_is_refused(tmp_path, text):
    (path := tmp_path / "model-metadata" / "a-b.yml").parent.mkdir()
    path.write_text(text)
    (finding,) = check_metadata(path, {})
    assert "over the limit of 100 kB" in finding.message

from pathlib import PurePath

import pandas as pd
import pytest

from chromantis_assets.formats.dialects import Dialect
from chromantis_assets.formats.places import states
from chromantis_assets.formats.tables import UnreadableTable
from chromantis_assets.simulation.demo import simulated_problem
from chromantis_assets.sources.forecasts import read_forecast
from chromantis_assets.sources.layouts import FileLayout
from chromantis_assets.sources.releases import read_releases

PROBLEM = simulated_problem()
CLEAN = "date,location,value\n2025-01-04,01,1234.5\n2025-01-11,US,7\n"
FORECAST = (
    "reference_date,target,horizon,location,output_type,output_type_id,value\n2025-01-04,{},{},1,quantile,0.5,7\n"
)


def read(content, **layout):
    layout = FileLayout(**{"path": "table.csv", "values": {"value": "signal"}} | layout)
    (release,) = read_releases(content.encode() if isinstance(content, str) else content, layout, states())
    return [(f"{week:%Y-%m-%d}", place, value) for week, place, value in release.rows.itertuples(index=False)]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Weekly admissions\n\n" + CLEAN + ",,\n\n",
        "date;location;value\n04.01.2025;1;1234,5\n11.01.2025;USA;7\n",
        "Value\tLocation\tDate\n1234.5\tAlabama\t1/4/2025\n7\tUnited\u00a0States\t1/11/25\n",
        'target_end_date,location,value,note\n2025-01-04 00:00:00, al\u200b ,1234.5,"a\nb"\n11 Jan 2025,us,7e0,\n',
    ],
    ids=["windows", "title and blank rows", "european", "tabs and names", "odd spaces"],
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert read(saved) == [("2025-01-04", "01", 1234.5), ("2025-01-11", "US", 7)]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("1234.5", '"1,234"'), "could mark decimals or thousands"),
        (CLEAN.replace(",", "\t").replace("1234.5", "1,234"), "could mark decimals or thousands"),
        (CLEAN.replace(",", ";").replace("1234.5", "1.234"), "could mark decimals or thousands"),
        (CLEAN.replace(",", ";").replace("1234.5", "1.23").replace(";7", ";7,5"), "'7,5', which is not a plain"),
        (CLEAN.replace("1234.5", "12²"), "not a plain number"),
        (CLEAN.replace("1234.5", "5%"), "not a plain number"),
        ("date,location,value\n01/11/2025,US,7\n", "could be 2025-01-11 or 2025-11-01"),
        ("date,location,value\n1/18/2025,US,7\n4/1/2025,US,7\n", "'4/1/2025', which is not a Saturday"),
        ("date,location,value,value\n2025-01-04,US,7,8\n", "two columns named 'value'"),
        (CLEAN + "2025-01-18,US\n", "Expected 3 columns"),
        (CLEAN.encode() + b"\x81\x8d\xd8\xd8\xd8", "save it as CSV UTF-8"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(saved, message):
    with pytest.raises(UnreadableTable, match=message):
        read(saved)


def test_a_declared_percentage_may_carry_its_sign():
    assert read("date,location,value\n2025-01-04,US,0.8%\n", percent=True) == [("2025-01-04", "US", 0.008)]


def test_a_parquet_column_of_the_wrong_type_is_named():
    table = pd.DataFrame({"date": ["2025-01-04"], "location": ["US"], "value": [[1, 2]]})
    with pytest.raises(UnreadableTable, match="value column of the type list"):
        read(table.to_parquet(), path="table.parquet")


def test_a_forecast_has_one_spelling_for_each_key():
    rows = read_forecast(
        FORECAST.format("Wk\u00a0inc flu  hosp", "1.0").encode(), PurePath("forecast.csv"), PROBLEM, states(), Dialect()
    )
    assert rows[["target", "horizon", "location"]].to_numpy().tolist() == [["wk inc flu hosp", 1, "01"]]


@pytest.mark.parametrize("horizon", ["0.5", "inf", "1e12"])
def test_a_horizon_is_never_rounded(horizon):
    with pytest.raises(UnreadableTable, match="not a whole number"):
        read_forecast(
            FORECAST.format("wk inc flu hosp", horizon).encode(), PurePath("forecast.csv"), PROBLEM, states(), Dialect()
        )

"""A simulated health department: a spreadsheet of 100 counties, and the two files that describe it."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.storage.files import atomic, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE, SOURCES_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem, Target

FIRST_WEEK = date(2022, 8, 6)
TYPICAL_POPULATION = 500_000
WORKBOOK = "simulated-counties.xlsx"
PROBLEM = """\
horizons = [0, 1, 2, 3] # 0 is the week after the newest that has ended

[[targets]]
name = "flu admissions"
unit = "count"
"""
SOURCES = f"""\
[locations]
path = "{WORKBOOK}"
sheet = "Counties"
location = "FIPS"
name = "County"
population = "Population"

[[tables]]
name = "admissions"
path = "{WORKBOOK}"
sheet = "Admissions"
week = "Week ending"
location = "FIPS"
values = {{ "Flu admissions" = "flu admissions" }}
"""


def simulated_counties(last_week: date, count: int = 100) -> pd.DataFrame:
    """One row for each week and county. No state has the code 03."""
    codes = tuple(f"0{3000 + 2 * number + 1}" for number in range(count))
    problem = Problem(targets=(Target(name="flu admissions", pathogen="flu", unit="count"),), locations=codes)
    world = SimulatedWorld(problem, FIRST_WEEK, last_week, seed=2, typical_population=TYPICAL_POPULATION)
    counties = {"FIPS": codes, "County": [f"County {code[2:]}" for code in codes], "Population": world.population}
    rows = pd.DataFrame({"Week ending": world.weeks}).merge(pd.DataFrame(counties), how="cross")
    return rows.assign(**{"Flu admissions": np.ravel(world.release(last_week))})


def write_example(folder: Path, last_week: date) -> None:
    """Make an empty folder a home with the workbook, up to `last_week`, and the files that describe it."""
    if folder.exists() and any(folder.iterdir()):
        raise ChromantisError(f"{folder} is not empty. Give the example a new folder.")
    rows = simulated_counties(last_week).astype({"FIPS": int})  # as a spreadsheet has them: without their zero
    with atomic(folder / WORKBOOK) as temporary, temporary.open("wb") as file, pd.ExcelWriter(file, "openpyxl") as book:
        rows[["Week ending", "FIPS", "Flu admissions"]].to_excel(book, sheet_name="Admissions", startrow=2, index=False)
        rows[["FIPS", "County", "Population"]].drop_duplicates().to_excel(book, sheet_name="Counties", index=False)
        book.sheets["Admissions"]["A1"] = "Weekly flu admissions by county (simulated)"
        for sheet in book.sheets.values():
            for column in "ABC":
                sheet.column_dimensions[column].width = 16
    write_text(folder / PROBLEM_FILE, PROBLEM)
    write_text(folder / SOURCES_FILE, SOURCES)
    Home(folder).remember(simulated=True, team="simulated")

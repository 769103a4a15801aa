"""What `init` prints: how it took the table, and what it then read."""

import textwrap

import tomlkit
from tabulate import tabulate

from chromantis_assets.sources.drafting.draft import Draft, Preview
from chromantis_assets.sources.wording import counted, listed
from chromantis_models.core.problem import MIN_FORECAST_WEEKS

WEEKS_SHOWN, LOCATIONS_SHOWN = 3, 5


def describe_draft(draft: Draft) -> str:
    """The drafted sources, and what the table did not show."""
    unknowns = "".join(f"\n  - {sentence}" for sentence in draft.unknowns)
    declared = textwrap.indent(tomlkit.dumps(draft.sources).strip(), "  ")
    return declared + (f"\n\nWhat the table does not show:{unknowns}" if unknowns else "")


def describe_preview(found: Preview, draft: Draft) -> str:
    """Each target's extent and newest values, and the notices."""
    units, blocks = {target["name"]: target["unit"] for target in draft.problem["targets"]}, []
    keys = ["location", *draft.problem.get("strata", ())]
    for target, rows in found.rows.items():
        weeks = rows["target_end_date"].dt.strftime("%Y-%m-%d")
        values = rows.assign(week=weeks).astype({"location": str}).pivot_table("value", keys, "week")
        shown = values.iloc[:LOCATIONS_SHOWN, -WEEKS_SHOWN:].astype(object)
        newest = tabulate(
            shown.map(lambda value: "-" if value != value else f"{value:g}").reset_index().to_numpy().tolist(),
            [*keys, *shown.columns],
            disable_numparse=True,
        )
        short = f"\nA forecast needs {MIN_FORECAST_WEEKS} weeks." if weeks.nunique() < MIN_FORECAST_WEEKS else ""
        blocks.append(
            f"Read {target!r}, a {units[target]}: {counted(len(rows), 'value')} from {weeks.min()} to {weeks.max()}, "
            f"for {listed(list(values.index.unique('location')))}.{short}\n{textwrap.indent(newest, '  ')}"
        )
    return "\n\n".join([*blocks, *(f"Notice: {note}" for note in found.notes)])

"""Counts and lists, as the messages about a table give them."""

from collections.abc import Sequence

import pandas as pd

from chromantis_assets.formats.tables import Table

NAMED, REASONS_GIVEN = 5, 12


def counted(count: int, noun: str = "row") -> str:
    """A number with its noun: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and a count of the others."""
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")


def listed_cells(rows: pd.DataFrame) -> str:
    """The first few rows' locations and dates."""
    cells = zip(rows["location"], rows["target_end_date"].astype(str), strict=True)
    return listed([f"{place} on {day}" for place, day in cells])


def unread_rows(table: Table) -> list[str]:
    """A sentence for each reason why rows were not read. The rarest come first, as a misspelling is among them."""
    reasons = sorted(table.unread.items(), key=lambda reason: reason[1])
    notes = [f"Not read: {counted(count)} {reason}." for reason, count in reasons[:REASONS_GIVEN]]
    if rest := reasons[REASONS_GIVEN:]:
        notes.append(f"Not read: {counted(sum(count for _, count in rest))} with {len(rest)} further such entries.")
    return notes

"""The nowcast, why a forecast moved, and its track record, in plain words."""

import json
from typing import Any

import pandas as pd
from tabulate import tabulate

from chromantis_assets.formats.places import location_name, location_names
from chromantis_assets.production.explanations import PARTS, TABLES, Explanation
from chromantis_assets.production.questions import Question
from chromantis_assets.reports.names import short_day, signal_title
from chromantis_models.core.problem import Target

VERY_LIKELY, LIKELY = 0.9, 0.7
FEW_FORECASTS = 5
ABOUT_THE_SAME, MOSTLY, SMALL_SHARE = 0.05, 0.7, 0.001


def describe_trend(chance_rising: float) -> str:
    """The chance that a series is truly rising, as a few words."""
    if pd.isna(chance_rising):
        return "trend unknown"
    chance, direction = max((chance_rising, "rising"), (1 - chance_rising, "falling"))
    if chance < LIKELY:
        return "no clear trend"
    return f"{'very likely' if chance >= VERY_LIKELY else 'likely'} {direction}"


def describe_nowcast(rows: pd.DataFrame, question: Question) -> list[str]:
    """The lines that go with a target's nowcast: the leading location's newest week, and what limits them all."""
    (target,), workspace, lines = question.targets, question.workspace, []
    medians = rows[(rows["location"] == question.leading_location) & (rows["quantile"] == 0.5)]
    for row in medians.tail(1).to_dict("records"):
        chance = row["chance_rising"]
        odds = "" if pd.isna(chance) else f" (chance of rising: {min(max(chance, 0.01), 0.99):.0%})"
        lines.append(
            f"{_title(question)}: the week ending {short_day(row['target_end_date'])} is reported at "
            f"{_value(row['reported'], target)} and expected to end near {_value(row['value'], target)}; "
            f"{describe_trend(chance)}{odds}."
        )
    believed = rows[~rows["is_masked"]]
    if len(believed) and (believed["value"] - believed["reported"]).abs().max() < target.resolution / 100:
        lines.append("Note: no revision is expected, as the last rounds show none. The quantiles are the reports.")
    if masked := rows.loc[rows["is_masked"], "location"].unique().tolist():
        names = location_names(workspace.problem, masked)
        lines.append(f"Note: masked weeks of {names} are estimated from other weeks and locations.")
    return lines


def _title(question: Question) -> str:
    problem = question.workspace.problem
    simulated = " (simulated)" if question.workspace.home.settings.simulated else ""
    return f"{signal_title(question.targets[0])}, {location_name(problem, question.leading_location)}{simulated}"


def describe_track_record(row: Any) -> str:
    """One row of a track record as sentences."""
    count, lean = row.forecasts, max((row.too_low, "low"), (row.too_high, "high"))
    sentences = [
        f"Of {count} earlier forecast{'s' if count > 1 else ''}, the 95% range held the outcome in {row.in_95} "
        f"and the 50% range in {row.in_50}."
    ]
    if pd.notna(row.typical_error):
        mostly = f", and too {lean[1]} in {lean[0]}" if lean[0] >= MOSTLY * count > 1 else ""
        sentences.append(f"The median was off by {row.typical_error:.0%} on average{mostly}.")
    if pd.notna(row.relative_wis):
        gain = 1 - row.relative_wis
        verdict = f"{abs(gain):.0%} {'better' if gain > 0 else 'worse'} than"
        verdict = "about the same as" if abs(gain) < ABOUT_THE_SAME else verdict
        sentences.append(f"The score was {verdict} that of forecasting no change.")
    return " ".join([*sentences, *(["That is too few to judge by."] if count < FEW_FORECASTS else [])])


def describe_track_records(rows: pd.DataFrame, question: Question, source: str) -> str:
    """One series' track record, a line for each horizon."""
    lines = [f"Horizon {row.horizon}: {describe_track_record(row)}" for row in rows.itertuples()]
    heading = f"{_title(question)}: {source}, judged by the reports of the round {question.reference_date}"
    return "\n".join([heading, *(lines or ["No earlier forecast had an outcome by then."])])


def explanation_json(explanation: Explanation) -> str:
    """What `explain --json` prints."""
    tables = {name: getattr(explanation, name).astype(object) for name in TABLES}
    records = {name: rows.where(rows.notna(), None).to_dict("records") for name, rows in tables.items()}
    return json.dumps(vars(explanation) | records, default=str)


def describe_explanation(explanation: Explanation, question: Question) -> str:
    """What `explain` prints of one series."""
    (target,), parts = question.targets, explanation.parts
    days = (explanation.earlier_round, explanation.reference_date)
    rows = [[f"Median of the round {days[0]}", *(_exact(value, target) for value in parts["before"])]]
    for name, label in PARTS.items():
        if name != "unexplained" or parts[name].any():
            rows.append([f"- {label}", *(_exact(value, target, "+") for value in parts[name])])
    rows.append(["Change", *(_exact(value, target, "+") for value in parts["now"] - parts["before"])])
    rows.append([f"Median of the round {days[1]}", *(_exact(value, target) for value in parts["now"])])
    blocks = [
        f"{_title(question)}\n{_headline(next(parts.itertuples()), target)}",
        _by_week(
            rows, parts["target_end_date"], "Week ending (in %)" if target.unit == "proportion" else "Week ending"
        ),
        "\n".join(line for row in explanation.news.itertuples() for line in _news(row, target)),
        _members(explanation.members, target),
        "\n".join(f"Note: {note}" for note in explanation.notes),
    ]
    return "\n\n".join(filter(None, blocks))


def _value(value: float, target: Target) -> str:
    """For a sentence: a share has at least two decimals and two digits."""
    if target.unit == "proportion":
        return format(value, ".2%" if value >= SMALL_SHARE or not value else ".3%")
    return format(value, ",.0f" if target.unit == "count" else ",.2f")


def _exact(value: float, target: Target, sign: str = "") -> str:
    """With the digits that make a table add up. A share is in percent."""
    scale, style = {"proportion": (100, ".4f"), "count": (1, ",.0f"), "rate": (1, ",.3f")}[target.unit]
    return format(value * scale, sign + style) if round(value, 9) else "0"


def _by_week(rows: list[list[str]], weeks: Any, heading: str) -> str:
    align = ["left", *["right"] * len(weeks)]
    return tabulate(rows, [heading, *map(str, weeks)], disable_numparse=True, colalign=align)


def _headline(row: Any, target: Target) -> str:
    week, change = short_day(row.target_end_date), round(row.now - row.before, 9)
    if not change:
        return f"The median for the week ending {week} stayed at {_value(row.now, target)}."
    largest = max(PARTS, key=lambda name: getattr(row, name) * change)
    return (
        f"The median for the week ending {week} {'rose' if change > 0 else 'fell'} from {_value(row.before, target)} "
        f"to {_value(row.now, target)}. The largest cause: {PARTS[largest].lower()}."
    )


def _news(row: Any, target: Target) -> list[str]:
    new = "is not reported" if pd.isna(row.reported) else f"came in at {_value(row.reported, target)}"
    new += "" if pd.isna(row.expected) else f", where {_value(row.expected, target)} was expected"
    lines = [f"The week ending {short_day(row.target_end_date)} {new}.{' It is masked.' if row.is_masked else ''}"]
    if pd.notna(row.old_now):
        before, usual, now = (_value(value, target) for value in (row.old_before, row.old_expected, row.old_now))
        old = f"stayed at {now}" if now == before else f"was revised from {before} to {now}"
        usually = "" if usual == before else f"; the usual revision would give {usual}"
        lines.append(f"The week ending {short_day(row.old_week)} {old}{usually}.")
    return lines


def _members(members: pd.DataFrame, target: Target) -> str:
    if members["member"].nunique() < 2:
        return ""
    rows = [
        [f"{name} ({own['weight'].iloc[0]:.0%})", *(_range(row, target) for row in own.itertuples())]
        for name, own in members.groupby("member", sort=False)
    ]
    weeks = members["target_end_date"].unique()
    medians = members.pivot_table("median", "target_end_date", "member")
    week = (medians.max(axis=1) - medians.min(axis=1)).idxmax()
    of_week = members[members["target_end_date"] == week].sort_values("median")
    lowest, highest = of_week.iloc[0], of_week.iloc[-1]
    verdict = "Their medians agree."
    if lowest["median"] < highest["median"]:
        is_far = highest["median"] > lowest["high"] or lowest["median"] < highest["low"]
        verdict = (
            f"They disagree most on the week ending {short_day(lowest['target_end_date'])}: {lowest['member']} says "
            f"{_value(lowest['median'], target)} and {highest['member']} {_value(highest['median'], target)}, "
            + ("and one lies outside the other's range." if is_far else "each within the other's range.")
        )
    return f"The members' medians and 95% ranges\n{_by_week(rows, weeks, 'Member (weight)')}\n{verdict}"


def _range(row: Any, target: Target) -> str:
    return f"{_value(row.median, target)} ({_value(row.low, target)} to {_value(row.high, target)})"

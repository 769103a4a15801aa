"""Commands for a forecast's reader: what is happening now, why did it move, and can it be trusted."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from chromantis_assets.cli.options import SeedCount
from chromantis_assets.cli.releases import OwnRecipe
from chromantis_models.core.exceptions import ChromantisError

if TYPE_CHECKING:
    from chromantis_assets.production.questions import Question

TargetName = Annotated[str, typer.Argument(metavar="TARGET", help='A hub\'s name for it, such as "wk inc flu hosp".')]
RoundOrLast = Annotated[
    str | None, typer.Option("--round", metavar="DATE", help="The reference date. [default: the last with data]")
]
Location = Annotated[str | None, typer.Option(metavar="CODE", help="A code or a name. [default: the leading one]")]
Stratum = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Such as age=65+; repeatable. [default: the total]")
]


def _question(target: str, round_: str | None, location: str | None, strata: list[str] | None) -> "Question":
    from chromantis_assets.production.questions import Question
    from chromantis_assets.stages.workspace import Workspace
    from chromantis_assets.storage.home import Home

    if any("=" not in text for text in strata or []):
        raise ChromantisError("--stratum takes a column and a value, such as --stratum age=65+.")
    chosen = dict(text.split("=", 1) for text in strata or [])
    return Question.of(Workspace.open(Home.from_environment()), target, round_, location, chosen)


def nowcast(
    target: TargetName,
    round_: RoundOrLast = None,
    location: Annotated[str | None, typer.Option(metavar="CODE", help="A code or a name. [default: all]")] = None,
    trend: Annotated[bool, typer.Option("--trend", help="Print each location's chance of rising instead.")] = False,
) -> None:
    """Print what the newest four reported weeks will become, as quantiles."""
    from chromantis_assets.formats.series import split_frame
    from chromantis_assets.reports.answer_text import describe_nowcast, describe_trend

    question = _question(target, round_, location, None)
    rows, workspace = question.nowcast(), question.workspace
    print(*describe_nowcast(rows, question), sep="\n", file=sys.stderr)
    if trend:
        rows = rows.groupby("location", sort=False).tail(1)[["location", "target_end_date", "chance_rising"]]
        rows = rows.assign(trend=rows["chance_rising"].map(describe_trend)).round({"chance_rising": 3})
    else:
        rows = rows[["location", "target_end_date", "reported", "quantile", "value"]]
        scale = workspace.calendar.histories[question.targets[0].hub].dialect.scale(target)
        rows = rows.assign(reported=rows["reported"] * scale, value=rows["value"] * scale)
    split_frame(rows, workspace.problem.strata).to_csv(
        sys.stdout, index=False, float_format="%.12g", lineterminator="\n"
    )


def explain(
    target: TargetName,
    location: Location = None,
    round_: RoundOrLast = None,
    stratum: Stratum = None,
    release: Annotated[str | None, typer.Option(metavar="NAME", help="Forecast both rounds with this one.")] = None,
    recipe: OwnRecipe = None,
    seeds: SeedCount = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Say why a forecast moved since the round before, and where its members disagree."""
    from chromantis_assets.production.weekly import Choices
    from chromantis_assets.reports.answer_text import describe_explanation, explanation_json

    question = _question(target, round_, location, stratum).about_one_series()
    explanation = question.explain(Choices(release, recipe, seeds))
    print(explanation_json(explanation) if as_json else describe_explanation(explanation, question))


def track_record(
    target: TargetName,
    location: Location = None,
    round_: RoundOrLast = None,
    stratum: Stratum = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help="Judge its backtest, not the stored forecasts.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not sentences.")] = False,
) -> None:
    """Say how a location's earlier forecasts did at each horizon, by what was known at a round."""
    from chromantis_assets.production.track_record import earlier_forecasts
    from chromantis_assets.reports.answer_text import describe_track_records
    from chromantis_assets.storage.in_use import in_use

    question = _question(target, round_, location, stratum).about_one_series()
    with in_use(question.workspace.home):
        track, source = earlier_forecasts(question.workspace, question.reference_date, recipe)
        rows = question.track_record(track)
    print(rows.to_json(orient="records") if as_json else describe_track_records(rows, question, source))


COMMANDS = (nowcast, explain, track_record)

"""Matplotlib figures, for Dagster's metadata, the command line and notebooks."""

import base64
import io
from collections.abc import Sequence

import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from chromantis_assets.formats.places import location_name
from chromantis_assets.reports.vintages import WEEKS_PER_YEAR, Vintages
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.problem import Problem, Signal
from chromantis_models.core.weeks import WEEK

BLUE, RED, BLACK = "#0072b2", "#d55e00", "#222222"
REVISED_WEEKS = 3
WEEKS_BEFORE_ONE_ROUND = 20
BANDS = ((0.025, 0.975, 0.18, "95% interval"), (0.25, 0.75, 0.35, "50% interval"))


def fan_plot(forecasts: Sequence[Forecast], truth: pd.DataFrame, title: str, location: str | None = None) -> Figure:
    """One location's forecasts of every few rounds, over the final values."""
    problem = forecasts[0].problem
    location = location or problem.leading_location
    place, levels = problem.locations.index(location), problem.quantile_levels
    before = (WEEKS_BEFORE_ONE_ROUND if len(forecasts) == 1 else 4) * WEEK
    shown = forecasts[:: len(problem.horizons)]
    targets = [i for i in range(len(problem.targets)) if any(f.is_given[i, place] for f in shown)]
    figure, panels = _panels([problem.targets[index] for index in targets])
    for axes, index in zip(panels, targets, strict=True):
        target = problem.targets[index]
        final = truth[(truth["target"] == target.name) & (truth["location"] == location)]
        weeks = pd.to_datetime(final["target_end_date"]).dt.date
        final = final[weeks.between(forecasts[0].reference_date - before, forecasts[-1].reference_date + 4 * WEEK)]
        axes.plot(final["target_end_date"], final["observed"], ".-", color=BLACK, linewidth=1, label="final value")
        for forecast in shown:
            days = dates.date2num([forecast.reference_date + horizon * WEEK for horizon in problem.horizons])
            quantiles = forecast.quantiles[index, place]
            for low, high, alpha, label in BANDS:
                if low in levels:
                    edges = quantiles[:, levels.index(low)], quantiles[:, levels.index(high)]
                    axes.fill_between(days, *edges, color=BLUE, alpha=alpha, linewidth=0, label=label)
            axes.plot(days, forecast.median[index, place], color=BLUE, label="median")
    return _finished(figure, f"{title}: {location_name(problem, location)}")


def revision_plot(vintages: Sequence[Vintages], problem: Problem, title: str) -> Figure:
    """The leading location's newest weeks in each release of the last year, over the final values."""
    place = problem.locations.index(problem.leading_location)
    figure, panels = _panels([own.signal for own in vintages])
    for axes, own in zip(panels, vintages, strict=True):
        for day in own.rounds[-WEEKS_PER_YEAR:]:
            newest = own.by_age(own.values, day, REVISED_WEEKS)[place]
            days = dates.date2num([day - (age + 1) * WEEK for age in range(REVISED_WEEKS)])
            axes.plot(days, newest, ".-", markevery=[0], color=RED, linewidth=1, label="as published")
        final = own.values[-1, place, -WEEKS_PER_YEAR:]
        axes.plot(dates.date2num(own.weeks[-WEEKS_PER_YEAR:]), final, color=BLACK, linewidth=1, label="final value")
    return _finished(figure, f"{title}: {location_name(problem, problem.leading_location)}")


def _panels(signals: Sequence[Signal]) -> tuple[Figure, list[Axes]]:
    columns = max(min(3, len(signals)), 1)
    rows = max(-(-len(signals) // columns), 1)
    figure = Figure(figsize=(max(4.2 * columns, 7), 3 * rows + 0.8), layout="constrained")
    for place, signal in enumerate(signals, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(signal.name, fontsize=10, parse_math=False)
        axes.xaxis_date()
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator(), show_offset=False))
        axes.yaxis.set_major_formatter(PercentFormatter(1) if signal.unit == "proportion" else "{x:,.6g}")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def _finished(figure: Figure, title: str) -> Figure:
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title, parse_math=False)
    return figure


def loss_plot(losses: Sequence[Sequence[float]]) -> Figure:
    """Training loss by epoch, with a line for each curve."""
    figure = Figure(figsize=(4.5, 2.6), layout="constrained")
    axes = figure.add_subplot(xlabel="epoch", ylabel="training loss")
    for curve in losses:
        axes.plot(range(1, len(curve) + 1), curve, linewidth=1)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def png(figure: Figure, dpi: int = 100) -> bytes:
    """A figure as the bytes of a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def markdown_image(figure: Figure, description: str) -> str:
    """A figure as Markdown that holds the image itself, for Dagster's metadata."""
    return f"![{description}](data:image/png;base64,{base64.b64encode(png(figure, 70)).decode()})"

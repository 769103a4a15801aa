"""Our own flat baseline as the reference for targets whose hub has no model to compare with."""

from collections.abc import Sequence

from chromantis_assets.hubs.rounds import Calendar, Round
from chromantis_assets.stages.panels import Panels
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.threads import in_threads
from chromantis_models.families.baseline import BaselineRecipe, baseline_forecast

BASELINE_WEEKS = BaselineRecipe.weeks_read
OWN_BASELINE = "flat-baseline"


def baseline_forecasts(calendar: Calendar, rounds: Sequence[Round]) -> list[Forecast]:
    """The flat baseline's forecast for each round."""
    problem = calendar.problem
    panels = Panels(calendar, problem.model_copy(update={"auxiliary": ()}), history_weeks=1)
    published = (panels.published(found.deadline, found.origin, BASELINE_WEEKS) for found in rounds)
    return [forecast.widened_to(problem) for forecast in in_threads(baseline_forecast, published)]

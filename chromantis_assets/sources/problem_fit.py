"""Whether the declared sources fit the problem, and which of its signals they are to supply."""

from chromantis_assets.sources.declared import Sources
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import SOURCES_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import LOCAL_HUB, Problem


def check_against_problem(sources: Sources, home: Home) -> None:
    """Refuse sources that do not fit the problem: an unknown signal or hub, or no data or population."""
    own, problem = home.paths.to_read(SOURCES_FILE), home.problem
    known = published_signals(problem)
    for table in sources.tables:
        if unknown := [signal for signal in table.signals if signal not in known]:
            raise ChromantisError(
                f"The table {table.name} in {own} gives the signal {unknown[0]!r}, which the problem lacks. "
                f"Add it to the home's problem.toml, or choose one of: {', '.join(known)}."
            )
    for target in problem.targets:
        if target.hub not in (LOCAL_HUB, *(hub.name for hub in sources.hubs)):
            raise ChromantisError(f"The problem names the hub {target.hub!r}. Declare it under [[hubs]] in {own}.")
        if not sources.hub_publishes(target) and not any(target.name in table.signals for table in sources.tables):
            raise ChromantisError(f"No source gives the target {target.name!r}. Add it to some `values` in {own}.")
    # Rates and shares compare between places as they are, and counts only by the places' sizes.
    needs_populations = problem.populations or any(target.unit == "count" for target in problem.targets)
    if (
        needs_populations
        and not sources.hubs_of(problem)
        and (lacking := set(problem.places) - set(map(problem.strata.place_of, problem.populations)))
    ):
        raise ChromantisError(
            f"The location {min(lacking)} has no population. Declare a table of them under [locations] in {own}, "
            "or list them under [populations] in problem.toml. Any measure of a location's size will do."
        )


def published_signals(problem: Problem) -> list[str]:
    """The signals that a source can supply: the problem's own, and the factors of its products."""
    return list(dict.fromkeys(name for signal in problem.signals for name in signal.product_of or [signal.name]))


def public_signals(problem: Problem, sources: Sources) -> list[str]:
    """The signals to read from public sources. What the user's tables give for their own locations is theirs."""
    hubs = [hub.name for hub in sources.hubs_of(problem)]
    own = {target.name for target in problem.targets if target.hub not in hubs}
    if not hubs:
        own |= {signal for table in sources.tables for signal in table.signals}
    return [name for name in published_signals(problem) if name not in own]

"""One spelling for each place: the problem's code for it. A state's is its two-digit FIPS code."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from chromantis_assets.formats.cells import plain_text
from chromantis_assets.formats.series import stratum_named
from chromantis_assets.formats.tables import MISSING
from chromantis_models.core.problem import Problem
from chromantis_models.core.strata import Strata

NAMED_IN_A_LIST = 8
NUMERIC_CODE = re.compile(r"'?(\d+)(?:[.,]0|[.,]00|[.,]0{4,})?")  # as spreadsheets and programs write it
EXPONENT = re.compile(r"\d(\.\d+)?e\+\d\d?")


@cache
def _states() -> dict[str, dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return {state["location"]: state for state in csv.DictReader(file)}


@cache
def _nation() -> str:
    return next(code for code, state in _states().items() if state["kind"] == "nation")


def _spellings(state: dict[str, str]) -> list[str]:
    others = filter(None, state["other_names"].split(";"))
    return [state["location"], state["abbreviation"], state["name"], *others]


def _folded(spelling: str) -> str:
    return plain_text(spelling).casefold()


def _key(spelling: str) -> str:
    """The same with or without leading zeros, capitals and "County"."""
    if EXPONENT.fullmatch(text := _folded(spelling)):
        text = str(float(text))
    number = NUMERIC_CODE.fullmatch(text)
    return (number[1].lstrip("0") or "0") if number else text.removesuffix(" county")


class Places:
    """The spellings of a problem's locations. Without a problem, or with only states in it, those of every state."""

    def __init__(self, problem: Problem | None = None, *, takes_any: bool = False) -> None:
        """With `takes_any`, an unknown place keeps its spelling."""
        self.strata = problem.strata if problem else Strata()
        self.own = sorted({*problem.places, *map(self.strata.place_of, problem.populations)}) if problem else []
        self.forecast = problem.locations if problem else ()
        self.are_states = set(self.own) <= set(_states())
        self.whole = whole_area(problem) if problem else _nation()
        self.takes_any = takes_any
        self._names = problem.location_names if problem else {}
        known = {code: state for code, state in _states().items() if self.are_states or code in self.own}
        of_states = {_key(text): {code} for code, state in known.items() for text in _spellings(state)}
        own, self._exact = defaultdict(set), defaultdict(set)
        for code in self.own:
            for spelling in (code, self._names.get(code, code)):
                own[_key(spelling)].add(code)
                self._exact[_folded(spelling)].add(code)
        self._loose = of_states | own
        self._codes = set(self.own)

    def code(self, spelling: str) -> str:
        """The code of the place so spelled. A ValueError says why it is unknown or ambiguous.

        A code or a name as the problem writes it comes before any that only resembles it.
        """
        if spelling in self._codes:
            return spelling
        codes = sorted(self._exact.get(_folded(spelling)) or self._loose.get(_key(spelling), set()))
        if len(codes) == 1:
            return codes[0]
        if codes:
            raise ValueError(f"could be {' or '.join(codes[:3])}; give its code")
        if self.takes_any:
            return spelling
        if self.are_states:
            raise ValueError(f"is not a state's FIPS code, abbreviation or name, nor {_nation()}")
        raise ValueError("is neither the code nor the name of one of the problem's locations")

    def series(self, location: str | None, strata: Mapping[str, str]) -> list[str | None]:
        """The series of a location, or of all, that have the given values of some columns. [None] stands for all.

        A ValueError's message starts with the mistaken name.
        """
        if location and self.strata.split(location)[1]:  # as a record gives it
            return [location]
        if unknown := [column for column in strata if column not in self.strata.columns]:
            raise ValueError(f"the column {unknown[0]!r}, which is none of the problem's strata")
        try:
            places = [self.code(location)] if location else self.own
        except ValueError as error:
            raise ValueError(f"the location {location!r}, which {error}") from None
        chosen = {column: stratum_named(self.strata, column, text) for column, text in strata.items()}
        return (
            [code for place in places for code in self.strata.series_of(place, chosen)]
            if location or strata
            else [None]
        )

    def knows(self, spelling: str) -> bool:
        """Whether the spelling names a place, or several."""
        return _folded(spelling) in self._exact or _key(spelling) in self._loose

    @cached_property
    def missing(self) -> set[str]:
        """The entries that stand for no place. One that names a place, as NA does Namibia, is not among them."""
        return {text for text in MISSING if not self.knows(text)}

    def code_or_stranger(self, spelling: str) -> str:
        """The code of the place so spelled or, if there is none, the spelling after a "?"."""
        try:
            return self.code(spelling)
        except ValueError:
            return f"?{spelling}"  # condemns its own release, not the others in the file


@cache
def states() -> Places:
    """The spellings of the states and the nation, for sources that are about those whatever the problem."""
    return Places()


def state_codes() -> list[str]:
    """The FIPS codes of the states and territories, and the nation's code."""
    return list(_states())


def whole_area(problem: Problem) -> str:
    """The location under which a series for the whole area is stored."""
    return problem.national or _nation()


def location_name(problem: Problem, code: str) -> str:
    """A location's name in the problem or, of a state, its own; failing both, its code. A stratum's is added."""
    place, stratum = problem.strata.split(code)
    if stratum:
        divided = zip(problem.strata.columns, stratum, strict=True)
        parts = [f"{column} {value}" for column, value in divided if value != problem.strata[column].total]
        return location_name(problem, place) + (f" ({', '.join(parts)})" if parts else "")
    are_states = code in _states() and set(problem.places) <= set(_states())
    is_state = code in _states() and (are_states or code in (_nation(), problem.national))
    return problem.location_names.get(code) or (_states()[code]["name"] if is_state else code)


def _by_whole_places(strata: Strata, codes: Sequence[str]) -> list[str]:
    """The codes, with a place's own instead of its series where all of them are there."""
    given = set(codes)
    whole = {place for place in map(strata.place_of, given) if given.issuperset(strata.series_of(place))}
    return list(dict.fromkeys(place if (place := strata.place_of(code)) in whole else code for code in codes))


def location_names(problem: Problem, codes: Sequence[str]) -> str:
    """The locations' names as a list for a sentence, which gives only a count of those past the eighth."""
    codes = _by_whole_places(problem.strata, codes)
    named = ", ".join(location_name(problem, code) for code in codes[:NAMED_IN_A_LIST])
    return f"{named} and {len(codes) - NAMED_IN_A_LIST} more" if len(codes) > NAMED_IN_A_LIST else named

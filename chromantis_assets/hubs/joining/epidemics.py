"""Which of the CDC's epidemics a hub's home learns from, by what its targets' names say."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from chromantis_models.core.config import read_toml
from chromantis_models.core.pathogens import SYNDROME, WORDS, pathogen_of
from chromantis_models.core.problem import BUILT_IN_PROBLEM

FIRST_MEASURE = "weekly"


def kinds_of(targets: Sequence[str], title: str) -> list[dict[str, str]]:
    """Each target's `pathogen` and `measure`. Targets of one pathogen are forecast together, as its measures."""
    seen, kinds = Counter[str](), []
    for name in targets:
        seen[pathogen := pathogen_of(name) or pathogen_of(title) or name] += 1
        measure = FIRST_MEASURE if seen[pathogen] == 1 else f"{FIRST_MEASURE} {seen[pathogen]}"
        kinds.append({"pathogen": pathogen, "measure": measure})
    return kinds


def extra_epidemics(pathogens: Sequence[str], *, are_states: bool) -> list[dict[str, Any]]:
    """The built-in problem's extra epidemics as entries for this one. None for a disease that is not respiratory."""
    if not set(pathogens) & set(WORDS):
        return []
    like_flu = next((pathogen for pathogen in ("flu", SYNDROME) if pathogen in pathogens), "flu")
    other_outpatients = "confirmed ili" if like_flu == SYNDROME else "all ili"
    return [
        signal
        | {"measure": FIRST_MEASURE, "resembles": like_flu if signal["resembles"] == "flu" else signal["resembles"]}
        | ({} if are_states else {"of_states": True})
        for signal in read_toml(BUILT_IN_PROBLEM)["auxiliary"]
        if "resembles" in signal and signal["name"] != other_outpatients
    ]

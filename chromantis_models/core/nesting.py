"""Which of a problem's series lie within which: states in the nation, local areas in a state, strata in a place."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chromantis_models.core.problem import Problem

NONE = -1


@dataclass(frozen=True, eq=False)
class Nesting:
    """Arrays over the location axis. `parent` and `total` hold positions on it, or NONE."""

    stratum: NDArray[Any]  # a number that series with the same values of the further columns share
    is_local: NDArray[Any]  # the place lies within another that is not the nation
    parent: NDArray[Any]  # the same stratum of the place that this one lies within
    total: NDArray[Any]  # of a stratum, the series for all of its place
    sums: dict[int, list[int]]  # each total and subtotal, with the finest strata that add up to it

    @classmethod
    def of(cls, problem: Problem) -> "Nesting":
        """The nesting of a problem's locations."""
        strata, position = problem.strata, {code: index for index, code in enumerate(problem.locations)}
        numbers: dict[tuple[str, ...], int] = {}
        rows, sums = [], {}
        for index, code in enumerate(problem.locations):
            place, stratum = strata.split(code)
            around = problem.within.get(place, problem.national)
            parent = NONE if around in (None, place) else position.get(strata.code(str(around), stratum), NONE)
            total = NONE if strata.total_of(place) == code else position.get(strata.total_of(place), NONE)
            rows.append((numbers.setdefault(stratum, len(numbers)), around != problem.national, parent, total))
            if (parts := strata.parts_of(code)) != [code] and all(part in position for part in parts):
                sums[index] = [position[part] for part in parts]
        of_stratum, is_local, parents, totals = map(np.array, zip(*rows, strict=True))
        return cls(of_stratum, is_local, parents, totals, sums)

    @property
    def by_stratum(self) -> list[NDArray[Any]]:
        """The positions of each stratum's series. Strata differ in level, so only these compare with each other."""
        return [np.flatnonzero(self.stratum == number) for number in range(self.stratum.max() + 1)]

    @property
    def wholes(self) -> list[tuple[int, list[int]]]:
        """Each series that others make up, with those. A nation's total is there twice: by place and by stratum."""
        by_place = defaultdict(list)
        for index in np.flatnonzero(self.parent != NONE):
            by_place[int(self.parent[index])].append(int(index))
        return [*by_place.items(), *self.sums.items()]

    @property
    def wholes_upward(self) -> list[tuple[int, list[int]]]:
        """The `wholes`, each after those that are among its parts."""
        return sorted(self.wholes, key=lambda pair: (self.parent[pair[0]] == NONE, len(self.finest_parts(pair[0]))))

    def finest_parts(self, whole: int) -> list[int]:
        """The series that make up the whole and have no parts themselves. For one of those, itself."""
        parts = self.sums.get(whole) or np.flatnonzero(self.parent == whole).tolist()
        return [finest for part in parts for finest in self.finest_parts(part)] or [whole]

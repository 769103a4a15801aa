"""Simulated epidemics, and how each week's release would have shown them."""

from datetime import date

import numpy as np

from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK, days_from_christmas

PEAK_ADMISSIONS_PER_100K = 8
ED_SHARE_PER_ADMISSION_RATE = 0.005
VISITS_PER_PERSON = 0.008
AGES_REVISED = 6
SHARE_OF_REPORTS_LOST = 0.005


class SimulatedWorld:
    """Each pathogen has waves that reach locations at their own times and sizes. Reports start short of the
    final value by a location's own habit, and catch up over some weeks."""

    def __init__(
        self, problem: Problem, first_week: date, last_week: date, seed: int, typical_population: float = 4e6
    ) -> None:
        self.problem = problem
        self.weeks = [first_week + i * WEEK for i in range((last_week - first_week) // WEEK + 1)]
        generator = np.random.default_rng(seed)
        self._is_state = np.array([location != problem.national for location in problem.locations])
        self.population = np.round(np.exp(generator.normal(np.log(typical_population), 0.9, len(problem.locations))))
        self.population[~self._is_state] = self.population[self._is_state].sum()
        rates = {t.pathogen: self._rates(generator) for t in problem.targets}
        self._is_count = np.array([[target.unit == "count"] for target in problem.targets])
        self._visits = VISITS_PER_PERSON * self.population
        exposure = np.where(self._is_count, self.population / 1e5, ED_SHARE_PER_ADMISSION_RATE * self._visits)
        self._cases = generator.poisson(np.stack([rates[target.pathogen] for target in problem.targets], 1) * exposure)
        habit = generator.beta(2, 12, self._cases.shape[1:]) * np.where(self._is_count, 1, 0.2)
        self._late_share = np.clip(habit * generator.lognormal(0, 0.4, self._cases.shape), 0, 0.8)
        self._is_lost = (generator.random(self._cases.shape) < SHARE_OF_REPORTS_LOST) & self._is_state

    def _rates(self, generator: np.random.Generator) -> Array:
        """(week, location) admissions per 100,000."""
        weeks, locations = np.arange(len(self.weeks))[:, None], len(self.problem.locations)
        first_winter = -days_from_christmas(self.weeks[0]) / 7 + 3
        rates = np.full((len(weeks), locations), 0.15)
        for usual_peak in np.arange(first_winter, len(weeks) + 26, 52.18):
            peak = usual_peak + generator.normal(0, 3) + generator.normal(0, 1.5, locations)
            size = PEAK_ADMISSIONS_PER_100K * generator.lognormal(0, 0.3) * generator.lognormal(0, 0.25, locations)
            width = generator.uniform(3, 5) * np.where(weeks < peak, 1, 1.5)
            rates += size / np.cosh(np.clip((weeks - peak) / width, -30, 30)) ** 2
        return rates * generator.lognormal(0, 0.05, rates.shape)

    def release(self, last_week: date) -> Array:
        """The values, (week, target, location), of the release that ends with `last_week`. NaN is a gap."""
        weeks = self.weeks.index(last_week) + 1
        age = np.arange(weeks)[::-1, None, None]
        still_late = np.where(age < AGES_REVISED, self._late_share[:weeks] * 0.4**age, 0)
        cases = np.round(self._cases[:weeks] * (1 - still_late))
        cases[..., ~self._is_state] = cases[..., self._is_state].sum(axis=-1, keepdims=True)
        values = np.where(self._is_count, cases, (cases / self._visits).round(4))
        return np.where(self._is_lost[:weeks], np.nan, values)

    def panel(self, last_week: date, history_weeks: int, reports_from: date) -> Panel:
        """What is known after `last_week`, with the reports that an archive has kept since `reports_from`."""
        values = self.release(last_week).astype(np.float32)
        reports = np.full((*values.shape, history_weeks), np.nan, np.float32)
        for row, week in enumerate(self.weeks[: len(values)]):
            if week >= reports_from:
                reports[row] = trailing(self.release(week), history_weeks)[-1]
        return Panel(self.problem, last_week, self.population.astype(np.float32), values, reports)

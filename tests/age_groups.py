"""Simulated weekly counts by place and age group, in which the groups add up to their total."""

from datetime import date

import numpy as np
import pandas as pd

from chromantis_models.core.weeks import WEEK

PEOPLE = {"06": 4e6, "36": 2e6, "48": 3e6}


def counts(rates, total, subtotals=None, last_week=date(2025, 1, 25), weeks=122):
    """Rows of week, location, age and cases. `rates` are each part's weekly cases in 100,000 at a peak."""
    generator, days = np.random.default_rng(1), [last_week - back * WEEK for back in reversed(range(weeks))]
    wave = np.array([0.05 + np.exp(2.5 * (np.cos(2 * np.pi * day.timetuple().tm_yday / 365) - 1)) for day in days])
    by_place = {
        place: pd.DataFrame({age: generator.poisson(rate * people / 1e5 * wave) for age, rate in rates.items()}, days)
        for place, people in PEOPLE.items()
    }
    table = pd.concat(by_place | {"US": sum(by_place.values())}, names=["location", "week"]).rename_axis(columns="age")
    sums = {name: table[list(parts)].sum(axis=1) for name, parts in ((subtotals or {}) | {total: rates}).items()}
    rows = table.assign(**sums).stack().rename("cases").reset_index()
    return rows.assign(population=rows["location"].map(PEOPLE | {"US": sum(PEOPLE.values())}))

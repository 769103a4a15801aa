"""Forecasts of small recipes of each kind, recorded so that a change to any of them is noticed.

Fits are named by their family's version and not by its code. So when `test_golden.py` fails for a change that is meant,
raise the version of what changed, and record again with `python -m tests.golden`.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from chromantis_assets.api import Project
from tests import production_worlds, worlds

FILE = Path(__file__).with_suffix(".parquet")
KEY = ["recipe", "reference_date", "target", "location", "horizon", "output_type_id"]
QUICK = {"seeds": 1, "corrector_model": "chain_ladder"}
RECIPES = {
    "quantiles": {"base": "network"},
    "sampled": QUICK | {"base": "paths", "forecast_view": "half"},
    "staged": {"base": "C1", "seeds": 1, "patience": 1, "two_stage": True, "corrector_model": "mlp"},
    "boosted": {"base": "trees"},
}
MIXTURES = {
    "tuned": "members = { pretrained = 1 }\ntuning_steps = 5",
    "filtered": "members = { growth = 1 }",
    "pooled": "members = { quantiles = 2, boosted = 2, sampled = 1 }",
    "nested": "members = { pooled = 3, baseline = 1 }\ncombine = 'quantile_average'",
}


def forecasts(home):
    """Each recipe's backtest, and the nested mixture's submission. `home` holds the small world."""
    for name, fields in RECIPES.items():
        worlds.save_recipe(home, name, **fields)
    for name, text in MIXTURES.items():
        (home.path / "recipes" / f"{name}.toml").write_text(text)
    project = Project(home.path)
    tables = {name: project.backtest(worlds.SEASON, name).forecasts for name in (*RECIPES, *MIXTURES, "baseline")}
    home.remember(production={"recipe": "nested", "peak_recipe": "sampled"})
    rows = production_worlds.forecast(home, worlds.ROUNDS[0]).rows().query("output_type == 'quantile'")
    tables["submitted"] = rows.astype({"output_type_id": float, "reference_date": "datetime64[s]"})
    rows = pd.concat(table.assign(recipe=name) for name, table in tables.items())
    return rows[[*KEY, "value"]].astype({"horizon": float}).sort_values(KEY, ignore_index=True)


def excerpt(rows):
    kept = rows["location"].isin(["US", "36"]) & rows["output_type_id"].isin([0.1, 0.5, 0.9])
    return rows[kept & rows["reference_date"].isin(pd.to_datetime(worlds.ROUNDS[::2]))].reset_index(drop=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = forecasts(worlds.ingested(Path(scratch), worlds.small_world(), worlds.ORIGINS, worlds.ROUNDS))
    # With a path, every row goes there, to compare two versions on one machine.
    rows.to_parquet(sys.argv[1]) if sys.argv[1:] else excerpt(rows).to_parquet(FILE, compression="zstd")

"""The sample paths among a hub file's rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from chromantis_assets.scoring.path_scores import Paths
from chromantis_models.core.problem import Problem

MOST_SAMPLES = 200  # of a location. The energy score's work grows with their square.


def paths_in(rows: pd.DataFrame, problem: Problem) -> Iterator[Paths]:
    """The paths of each round and target. A path is the rows of one location and ID, if they span the horizons.

    Locations' paths are paired in the order of their IDs, so IDs that are the same, or end alike, make one future.
    """
    targets = {target.name: target for target in problem.targets}
    rows = rows[(rows["output_type"] == "sample") & rows["value"].notna() & rows["output_type_id"].notna()]
    rows = rows[rows["target"].isin(targets) & rows["location"].isin(problem.locations)]
    for (day, name), own in rows[rows["horizon"].isin(problem.horizons)].groupby(["reference_date", "target"]):
        cells = pd.DataFrame(
            {
                "place": pd.Index(problem.locations).get_indexer(pd.Index(own["location"])),
                "id": pd.factorize(own["output_type_id"].astype(str), sort=True)[0],
                "step": np.searchsorted(problem.horizons, own["horizon"].to_numpy(int)),
                "value": own["value"].to_numpy(),
            }
        ).drop_duplicates(["place", "id", "step"], keep=False)
        cells = cells[cells.groupby(["place", "id"])["step"].transform("size") == cells["step"].nunique()]
        if cells.empty:
            continue
        cells = cells.assign(draw=cells.groupby("place")["id"].rank(method="dense").astype(int) - 1)
        count = min(cells.groupby("place")["draw"].max().min() + 1, MOST_SAMPLES)
        cells = cells[cells["draw"] < count]
        values = np.full((len(problem.locations), len(problem.horizons), count), np.nan, np.float32)
        values[cells["place"], cells["step"], cells["draw"]] = cells["value"]
        yield Paths(targets[str(name)], pd.Timestamp(str(day)).date(), values)

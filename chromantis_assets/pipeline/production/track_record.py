"""How the earlier submissions have done, by the data that is out now."""

from datetime import date
from pathlib import Path

import pandas as pd

from chromantis_assets.files import atomic
from chromantis_assets.home import Home
from chromantis_assets.pipeline.production.submissions import Submission, round_folder
from chromantis_assets.pipeline.scoring import Scorer
from chromantis_assets.pipeline.workspace import Workspace
from chromantis_models.weeks import season_of, season_weeks

TASK = ["target", "reference_date", "horizon", "location"]


def scores_file(home: Home, reference_date: date) -> Path:
    """The task scores of the season's earlier rounds, as of this round's last run."""
    return round_folder(home, reference_date) / "earlier_scores.parquet"


def score_earlier(workspace: Workspace, reference_date: date) -> pd.DataFrame:
    """One row for each target. `relative` is the WIS over the ensemble's, on the tasks that it forecast too."""
    home, season, parts = workspace.home, season_of(reference_date), []
    for day in (day for day in season_weeks(season) if day < reference_date):
        for hub, submission in Submission.by_hub(home, day).items():
            rows = submission.rows()
            own = [target.name for target in workspace.problem.targets if target.hub == hub]
            parts.append(rows[rows["target"].isin(own)].assign(model="submitted"))
    if not parts:
        return pd.DataFrame()
    scorer = Scorer(workspace.archive)
    tasks = scorer.task_scores(pd.concat(parts, ignore_index=True), [season])
    with atomic(scores_file(home, reference_date)) as temporary:
        tasks.to_parquet(temporary)
    scorer.use_reference([season])
    both = tasks.merge(scorer.db.execute(f"select {', '.join(TASK)}, wis as rival from reference").df(), "left", TASK)
    by_target = both.assign(matched=both["wis"].where(both["rival"].notna())).groupby("target")
    summary = by_target.agg(
        rounds=("reference_date", "nunique"), tasks=("wis", "size"), in_50=("in_50", "mean"), in_95=("in_95", "mean")
    )
    return summary.assign(relative=by_target["matched"].sum() / by_target["rival"].sum(min_count=1)).reset_index()

"""How the earlier submissions have done, by the data that is out now."""

from datetime import date
from pathlib import Path

import pandas as pd

from chromantis_assets.production.submissions import Submission, round_folder
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import atomic
from chromantis_assets.storage.home import Home
from chromantis_models.core.weeks import season_of, season_weeks

COMPARED = ["target", "relative", "coverage_50", "coverage_95"]


def scores_file(home: Home, reference_date: date) -> Path:
    """The task scores of the season's earlier rounds, as of this round's last run."""
    return round_folder(home, reference_date) / "earlier_scores.parquet"


def score_earlier(workspace: Workspace, reference_date: date) -> pd.DataFrame:
    """One row for each target: its scored rounds and tasks, and the figures that `chromantis score` gives them."""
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
    if tasks.empty:
        return pd.DataFrame()
    counts = tasks.groupby("target", as_index=False).agg(rounds=("reference_date", "nunique"), tasks=("wis", "size"))
    return counts.merge(scorer.compare(tasks, detailed=False).targets[COMPARED], "left", "target")

"""Scores of sample paths: their formulas, and that each fault of a path shows in its own score."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from chromantis_assets.scoring.path_scores import Paths, PathScorer, energy_score, variogram_score
from chromantis_assets.scoring.sample_rows import paths_in
from chromantis_models.core.problem import Problem
from chromantis_models.core.weeks import WEEK

PLACES = [f"place {number}" for number in range(20)]
PROBLEM = Problem(targets=[{"name": "cases", "unit": "count"}], locations=("all", *PLACES), national="all")
(TARGET,) = PROBLEM.targets
DAYS = [date(2019, 8, 17) + 5 * number * WEEK for number in range(10)]
SAMPLES = 100


def walks(generator, count, shared=0.3):
    """Counts (location, horizon, sample) whose logs walk at random. `shared` is the places' correlation."""
    common, own = generator.normal(size=(1, 4, count)), generator.normal(size=(len(PLACES), 4, count))
    parts = 1000 * np.exp(0.2 * (shared**0.5 * common + (1 - shared) ** 0.5 * own).cumsum(1))
    return np.concatenate([parts.sum(0, keepdims=True), parts])


def scores_of(draw):
    generator, truth = np.random.default_rng(0), []
    for day in DAYS:
        final = np.column_stack([[1000 * len(PLACES)] + [1000] * len(PLACES), walks(generator, 1)[..., 0]])
        for (place, step), value in np.ndenumerate(final):
            truth.append(
                ("2019-20", "cases", PROBLEM.locations[place], pd.Timestamp(day + (step - 1) * WEEK), value, 1)
            )
    columns = ["season", "target", "location", "target_end_date", "observed", "scale"]
    scorer = PathScorer(PROBLEM, pd.DataFrame(truth, columns=columns))
    return scorer.table(Paths(TARGET, day, draw(generator)) for day in DAYS).iloc[0]


@pytest.fixture(scope="module")
def right():
    return scores_of(lambda generator: walks(generator, SAMPLES))


def test_the_scores_follow_their_definitions():
    generator = np.random.default_rng(0)
    samples, observed = generator.normal(size=(3, 7)), generator.normal(size=3)
    to_outcome = np.mean([np.linalg.norm(one - observed) for one in samples.T])
    between = np.sum([np.linalg.norm(one - other) for one in samples.T for other in samples.T]) / (7 * 6)
    assert energy_score(samples, observed) == pytest.approx((to_outcome - between / 2) / 3**0.5)
    assert variogram_score(np.array([[0, 0], [1, 9.0]]), np.array([5, 30.0]), [0], [1]) == pytest.approx((5 - 2) ** 2)


def test_paths_drawn_as_the_truth_is_cover_its_changes_and_add_up(right):
    assert right["paths"] == len(DAYS) * len(PLACES)
    assert right[["change_coverage_50", "change_coverage_95"]].tolist() == pytest.approx([0.5, 0.95], abs=0.08)
    assert right[["sum_ratio_01", "sum_ratio_99"]].tolist() == pytest.approx([1, 1])


def test_paths_that_keep_their_ranks_have_the_right_marginals_and_score_worse(right):
    smooth = scores_of(lambda generator: np.sort(walks(generator, SAMPLES)))
    assert smooth["change_coverage_95"] < 0.7
    for name in ("energy", "variogram", "joint_energy", "joint_variogram"):
        assert smooth[name] > right[name], name


def test_places_that_move_too_much_alike_show_only_in_the_joint_scores(right):
    alike = scores_of(lambda generator: walks(generator, SAMPLES, shared=0.9))
    assert alike["joint_variogram"] > 1.2 * right["joint_variogram"]
    assert alike["variogram"] == pytest.approx(right["variogram"], rel=0.03)


def test_a_total_that_is_drawn_apart_from_its_parts_shows_in_the_sums():
    apart = scores_of(lambda generator: np.concatenate([walks(generator, SAMPLES)[:1], walks(generator, SAMPLES)[1:]]))
    assert apart["sum_ratio_01"] < 0.7 < 1.4 < apart["sum_ratio_99"]


def test_rows_in_any_order_give_the_paths_back_but_for_ids_that_miss_a_horizon():
    values = walks(np.random.default_rng(0), 5).astype(np.float32)
    rows = pd.DataFrame(
        [
            (PROBLEM.locations[place], ahead, f"s{place:02}{draw}", value)
            for (place, ahead, draw), value in np.ndenumerate(values)
        ]
        + [("all", 0, "a stray one", 1)],
        columns=["location", "horizon", "output_type_id", "value"],
    ).assign(reference_date=DAYS[0], target="cases", output_type="sample")
    (found,) = paths_in(rows.sample(frac=1, random_state=0), PROBLEM)
    assert found[:2] == (TARGET, DAYS[0])
    np.testing.assert_array_equal(found.values, values)
    assert not list(paths_in(rows.assign(output_type_id=rows.index), PROBLEM))

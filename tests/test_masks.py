"""Which values of the newest weeks are believed."""

from dataclasses import replace

import numpy as np
import pytest

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.masks import apply_masks
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Period, Problem, Target
from chromantis_models.families.recipe_files import built_in_recipe, suited_to
from tests import worlds

FLU, RSV_ED, FLU_ED = 0, 5, 3  # positions among the targets
NATION, CALIFORNIA = 0, 2


def masks_after(change, accepted=None):
    """{(target, location, weeks before the newest): reason}, by position, once `change` has edited the values."""
    panel = worlds.panel()
    change(values := panel.values.copy())
    screened = apply_masks(replace(panel, values=values), accepted)
    names, places = [target.name for target in panel.problem.targets], panel.problem.locations
    found = {
        (names.index(mask.signal), places.index(mask.location), (panel.last_week - mask.week).days // 7): mask.reason
        for mask in screened.masks
    }
    assert all(np.isnan(screened.values[-1 - age, target, place]) for target, place, age in found)
    return found


def everywhere(target, reason):
    return {(target, place, 0): reason for place in range(len(worlds.LOCATIONS))}


@pytest.mark.parametrize(("name", "reads"), [("C1", True), ("C2", True), ("C3", True), ("network", False)])
def test_a_recipe_that_reads_every_history_gets_the_masked_admissions_and_no_other_masked_period(name, reads):
    panel = worlds.panel()
    masked = tuple(t.model_copy(update={"masked": (Period(last=panel.weeks[99]),)}) for t in panel.problem.targets)
    recipe = built_in_recipe(name, covariates=[], extra_epidemics=[])
    seen = apply_masks(replace(panel, problem=recipe.narrow(panel.problem.model_copy(update={"targets": masked}))))
    assert seen.observed[:100].any(axis=(0, 2)).tolist() == [reads] * 3 + [False] * 3


def test_a_built_in_recipe_lifts_no_mask_of_a_users_own_target_and_a_mistyped_target_is_refused():
    own = Problem(targets=(Target(name="cases", unit="count", masked=(Period(),)),), locations=("here",))
    assert suited_to(own, {"unmasked": list(built_in_recipe("B0").unmasked)})["unmasked"] == []
    with pytest.raises(ChromantisError, match=r"unmasked names 'case'.*It has: cases"):
        built_in_recipe("B0", unmasked=["case"]).narrow(own)


def test_sound_data_is_left_alone():
    assert masks_after(lambda values: None) == {}


@pytest.mark.parametrize("targets", [[FLU], [FLU, FLU_ED]])
def test_a_newest_week_of_zeros_everywhere_is_masked(targets):
    def change(values):
        values[-1, targets] = 0

    assert masks_after(change) == {
        k: v for t in targets for k, v in everywhere(t, "implausible fall everywhere").items()
    }


def test_a_newest_week_in_percent_is_masked_though_it_stays_under_one():
    def change(values):
        values[:, RSV_ED] /= 8
        values[-1, RSV_ED] *= 100
        assert values[-1, RSV_ED].max() < 1

    assert masks_after(change) == everywhere(RSV_ED, "implausible jump everywhere")


@pytest.mark.parametrize("factor", [10, 100])
@pytest.mark.parametrize("age", [0, 1])
def test_one_states_multiplied_week_is_masked_and_so_is_a_total_that_includes_it(factor, age):
    def alone(values):
        values[-1 - age, FLU, CALIFORNIA] *= factor

    def summed(values):
        values[-1 - age, FLU, NATION] += (factor - 1) * values[-1 - age, FLU, CALIFORNIA]
        alone(values)

    assert masks_after(alone) == {(FLU, CALIFORNIA, age): "implausible jump"}
    assert set(masks_after(summed)) == {(FLU, CALIFORNIA, age), (FLU, NATION, age)}


@pytest.mark.parametrize("places", [CALIFORNIA, slice(None)])
def test_a_surge_that_the_other_measure_bears_out_is_believed(places):
    def change(values):
        for target in (FLU, FLU_ED):
            values[-1, target, places] *= 8

    assert masks_after(change) == {}


def test_an_accepted_value_is_believed():
    def change(values):
        values[-1, FLU, CALIFORNIA] *= 100

    panel = worlds.panel()
    assert masks_after(change, panel.cells(panel.last_week, None, worlds.LOCATIONS[CALIFORNIA])) == {}


def test_an_outbreak_in_one_place_leaves_the_others_long_true_zeros_alone():
    problem = Problem(targets=(Target(name="cases", pathogen="measles", unit="count"),), locations=("a", "b", "c", "d"))
    values = np.zeros((60, 1, 4), np.float32)
    values[:20] = 2
    values[-8:, 0, 0] = [3, 8, 20, 45, 90, 170, 300, 480]
    panel = Panel(problem, worlds.ROUNDS[0], np.full(4, 1e5), values, np.full_like(values[..., None], np.nan))
    assert apply_masks(panel).observed.all()

"""Artificial reporting errors, and the correction of real ones."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from chromantis_models.core.panel import trailing
from chromantis_models.core.weeks import WEEK, season_of
from chromantis_models.engine.streams import Streams
from chromantis_models.examples.folds import Fold
from chromantis_models.examples.revision_sizes import error_floor, season_peaks
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import fit_scales
from chromantis_models.revisions import crossfit, evaluation_inputs
from chromantis_models.revisions.bank import build_bank, donor_errors
from chromantis_models.revisions.corrector import Corrector, Reports
from chromantis_models.revisions.development import expected_revisions
from chromantis_models.revisions.histories import draw_histories, final_windows, fresh_histories
from chromantis_models.revisions.jobs import prepare
from chromantis_models.revisions.learned import generator_rmse
from chromantis_models.revisions.views import VIEWS
from tests import worlds

PANEL = worlds.panel_for(worlds.tiny_recipe(covariates=["thermometers"]))
FINAL = final_windows(PANEL)
EARLY = PANEL.seasons == "2022-23"  # before any archived report
COUNTS, SHARES, COVARIATE = slice(3), slice(3, 6), 6


def drawn(panel=PANEL, seed=0, **fields):
    recipe = worlds.tiny_recipe(**fields)
    histories = fresh_histories(panel, build_bank(panel, recipe), recipe)
    return draw_histories(histories, panel, np.arange(len(panel.values)), Streams([seed], "test"))[0]


def log_errors(histories):
    floor = error_floor(season_peaks(PANEL), PANEL)[..., None]
    return np.log((histories + floor) / (FINAL + floor))


def changed(histories):
    return ~np.isclose(histories, FINAL, equal_nan=True, atol=0)


@pytest.mark.parametrize("generator", ["empirical", "learned", "developed"])
@pytest.mark.parametrize("matching", ["synchronous", "local"])
def test_errors_change_values_but_never_availability(generator, matching):
    histories = drawn(error_generator=generator, error_matching=matching)
    np.testing.assert_array_equal(np.isnan(histories), np.isnan(FINAL))
    assert changed(histories)[EARLY, COUNTS, :, 0].any()
    assert np.nanmin(histories) >= 0


def test_errors_never_touch_labels():
    recipe = worlds.tiny_recipe(
        corrector_model="chain_ladder", reconstruction_labels=True, reconstruction_weeks=2, joint_weight=0.25
    )
    panel = worlds.panel_for(recipe)
    batch = ExampleTables(panel, recipe, fit_scales(panel)).given(np.array([100]), drawn(panel)[None, 100:101])
    np.testing.assert_array_equal(batch.labels[0, 0, :, 0], panel.values[[100, 99, 101, 102, 103, 104], 0].T)
    assert (batch.weights[0, 0, 1, 0] / batch.weights[0, 0, 1, 0, -1]).tolist() == [0.25, 0.25, 1, 1, 1, 1]


def test_artificial_errors_look_like_the_real_ones_and_developed_ones_have_little_bias():
    real = np.nanmean(donor_errors(PANEL, worlds.tiny_recipe())[0][:, COUNTS, :, 0])
    assert real < -0.05
    bias = {
        generator: np.nanmean(log_errors(drawn(error_generator=generator))[:, COUNTS, :, 0])
        for generator in ("empirical", "learned", "developed")
    }
    assert [bias["empirical"], bias["learned"]] == pytest.approx([real, real], abs=0.02)
    assert abs(bias["developed"]) < abs(real) / 2


def test_strength_scales_the_log_errors():
    full, half = (log_errors(drawn(error_strength=strength))[:, COUNTS] for strength in (1, 0.5))
    unclipped = drawn()[:, COUNTS] > 0
    np.testing.assert_allclose(half[unclipped], full[unclipped] / 2, atol=1e-5)


def test_a_synchronous_draw_is_one_real_week_and_a_local_one_is_not():
    bank = build_bank(PANEL, worlds.tiny_recipe())

    def distance_to_a_donor(matching):
        return np.nanmax(abs(bank.errors[:, 0] - log_errors(drawn(error_matching=matching))[75, 0]), axis=(1, 2)).min()

    assert distance_to_a_donor("synchronous") < 1e-5 < 0.01 < distance_to_a_donor("local")


def test_donors_share_the_recipients_phase_and_are_never_itself():
    bank = build_bank(PANEL, worlds.tiny_recipe())
    level = np.log(PANEL.values[:, 0, 0] / season_peaks(PANEL)[:, 0, 0])
    row_of = {week.toordinal(): row for row, week in enumerate(PANEL.weeks)}
    donors = np.vectorize(row_of.get)(bank.donor_weeks[bank.candidates[52:, 0, 0]])
    assert np.corrcoef(level[52:], level[donors[:, 0]])[0, 1] > 0.9
    assert (donors != np.arange(52, len(level))[:, None]).all()


@pytest.mark.parametrize(
    ("fields", "weights"),
    [
        ({}, {"2024-25": 1}),
        ({"error_seasons": "all"}, {"2024-25": 1, "2023-24": 0.5}),
        ({"error_maturity_weeks": 4, "error_seasons": "all"}, {"2025-26": 1, "2024-25": 0.5, "2023-24": 0.25}),
        ({"error_reference": "2023-24"}, {"2023-24": 1}),
    ],
)
def test_donor_seasons_and_their_weights(fields, weights):
    found = donor_errors(PANEL, worlds.tiny_recipe(**fields))[1][:, 0]
    assert {season_of(week): weight for week, weight in zip(PANEL.weeks, found, strict=True) if weight} == weights


@pytest.mark.parametrize(("signals", "expected"), [("admissions", 3), ("targets", 6), ("all", 7)])
def test_error_signals_choose_which_change(signals, expected):
    assert changed(drawn(error_signals=signals)).any(axis=(0, 2, 3)).tolist() == [i < expected for i in range(7)]


def test_scope_and_shares_choose_between_artificial_final_and_real():
    recent, early = PANEL.seasons == "2024-25", PANEL.seasons == "2023-24"

    def share_equal(histories, other, weeks):
        return np.isclose(histories, other, equal_nan=True)[weeks, COUNTS].all(axis=(1, 2, 3)).mean()

    assert share_equal(drawn(), FINAL, recent) == share_equal(drawn(), PANEL.reports, recent) == 0
    assert share_equal(drawn(error_scope="early"), FINAL, recent) == 1
    assert share_equal(drawn(error_scope="early"), FINAL, early) == 0
    assert share_equal(drawn(error_scope="early_actual"), PANEL.reports, recent) == 1
    assert share_equal(drawn(history_source="reported"), PANEL.reports, recent) == 1
    assert share_equal(drawn(history_source="reported"), FINAL, EARLY) == 1
    assert share_equal(drawn(history_source="finalized"), FINAL, recent) == 1
    assert share_equal(drawn(clean_share=0.5), FINAL, recent) == pytest.approx(0.5, abs=0.2)
    assert share_equal(drawn(actual_share=0.5), PANEL.reports, recent) == pytest.approx(0.5, abs=0.2)


def test_without_archived_reports_there_are_no_errors_and_the_correction_is_the_identity():
    """Final values stand in for reports here, and stand-ins must teach nothing."""
    bare = replace(PANEL, reports=np.full_like(PANEL.reports, np.nan))
    np.testing.assert_array_equal(drawn(bare, error_generator="learned"), FINAL)
    for examples in ("real", "synthetic"):
        job = prepare(worlds.tiny_recipe(corrector_examples=examples), Fold(bare), [0])
        assert job.bank.donor_counts() == [0] * 7
        assert job.corrections[0].corrector.regressors == {}


def test_the_ridge_generator_beats_a_shared_mean_where_locations_have_habits():
    scores = generator_rmse(PANEL, donor_errors(PANEL, worlds.tiny_recipe())[0])["wk inc flu hosp"]
    assert set(scores) == {"shared mean", "ridge", "boosting"}
    assert scores["ridge"] < scores["shared mean"]


def newest_reports():
    return Reports.at(PANEL, np.array([len(FINAL) - 1]), FINAL[-1:])


@pytest.mark.parametrize(
    ("model", "examples", "loss"),
    [
        ("tree", "real", "absolute"),
        ("tree", "synthetic", "squared"),
        ("mlp", "real", "squared"),
        ("mlp", "synthetic_then_real", "absolute"),
        ("chain_ladder", "real", "absolute"),
    ],
)
def test_a_corrector_reduces_the_newest_weeks_error_and_survives_saving(model, examples, loss, tmp_path):
    recipe = worlds.tiny_recipe(
        corrector_model=model, corrector_examples=examples, correction_loss=loss, pathogens=["flu"]
    )
    panel = worlds.panel_for(recipe)
    corrector = prepare(recipe, Fold(panel), [0]).corrections[0].corrector
    newest = corrector.skill[0]
    assert (newest["signal"], newest["age"]) == ("wk inc flu hosp", 0)
    assert newest["corrected_error"] < 0.8 * newest["raw_error"]
    corrector.save(tmp_path)
    reports = Reports.at(panel, np.array([len(panel.values) - 1]), final_windows(panel)[-1:])
    np.testing.assert_array_equal(Corrector.load(tmp_path).corrections(reports), corrector.corrections(reports))


def ladder(**fields):
    return prepare(worlds.tiny_recipe(corrector_model="chain_ladder", **fields), Fold(PANEL), [0])


@pytest.mark.parametrize(("weeks", "with_ed", "signals"), [(1, False, 3), (3, True, 6)])
def test_a_correction_moves_only_the_chosen_weeks_and_signals(weeks, with_ed, signals):
    corrector = ladder(correction_weeks=weeks, correction_ed=with_ed).corrections[0].corrector
    moved = newest_reports().shifted(corrector.corrections(newest_reports()))[0] > FINAL[-1]
    assert moved.any(axis=(1, 2)).tolist() == [signal < signals for signal in range(7)]
    assert moved.any(axis=(0, 1)).tolist() == [age < weeks for age in range(12)]


def test_correction_strength_scales_it():
    full, half = (
        ladder(correction_strength=s).corrections[0].corrector.corrections(newest_reports()) for s in (1, 0.5)
    )
    np.testing.assert_allclose(half, full / 2)


def test_the_chain_ladder_learns_a_steady_shortfall_from_past_rounds_alone():
    values = np.full_like(PANEL.values, 10_000)
    reports = trailing(values, 12) * np.array([0.85, 0.95, *[1] * 10], np.float32)
    expected = expected_revisions(replace(PANEL, values=values, reports=reports), 3)
    np.testing.assert_allclose(np.exp(-expected[-1, 0, 0]), [0.85, 0.95, 1], atol=0.002)
    assert not expected[0].any()
    earlier = PANEL.between(PANEL.weeks[0], PANEL.weeks[120])
    np.testing.assert_allclose(expected_revisions(earlier, 3), expected_revisions(PANEL, 3)[:121], atol=1e-6)


def test_no_block_is_corrected_by_a_model_that_saw_a_label_in_its_histories():
    origins = np.arange(200)
    for block in range(crossfit.BLOCKS):
        in_histories = {origin - age for origin in origins[crossfit.block_of(origins) == block] for age in range(12)}
        taught = set(origins[:150][crossfit.may_teach(block, origins[:150], 12)])
        assert taught
        assert not taught & in_histories


def test_corrected_histories_are_nearer_the_final_values_unless_skipped():
    def error(**fields):
        histories = ladder(actual_share=1, **fields).histories()
        draws = draw_histories(histories, PANEL, np.arange(len(FINAL)), Streams([0], "test"))[0]
        return np.nanmean(abs(log_errors(draws))[PANEL.seasons == "2024-25", COUNTS, :, 0])

    assert error(history_correction=True, history_draws=2) < 0.6 * error()
    assert error(history_correction=True, uncorrected_share=1) == error()


def test_each_view_shows_the_network_what_it_says():
    job, reports = ladder(), newest_reports()
    shown = {name: view(reports, job.corrections[0].corrector, job.recipe, 0) for name, view in VIEWS.items()}
    np.testing.assert_array_equal(shown["raw"], reports.windows)
    assert np.nanmean(shown["corrected"][0, 0, :, 0] / shown["raw"][0, 0, :, 0]) > 1.05
    np.testing.assert_array_equal(shown["half"], np.concatenate([shown["raw"], shown["corrected"]]))
    np.testing.assert_array_equal(shown["calibrated"], shown["corrected"])
    assert len(np.unique(shown["sampled"][:, 0, 0, 0])) > 8
    assert np.isnan(shown["delayed"][0, :6, :, 0]).all(axis=1).tolist() == [True] * 3 + [False] * 3
    assert np.isnan(shown["nokinsa"][0]).all(axis=(1, 2)).tolist() == [False] * 6 + [True]
    quiet = VIEWS["sampled"](reports, job.corrections[0].corrector, worlds.tiny_recipe(correction_noise=0), 0)
    np.testing.assert_array_equal(quiet[3:4], shown["corrected"])


def test_evaluation_inputs_count_the_cells_that_they_fill():
    origin = date(2025, 1, 4)
    final, published = worlds.panel(), worlds.panel(origin).between(origin - 103 * WEEK, origin)
    published.values[-1, SHARES] = np.nan
    truth = final.values[final.weeks.index(origin)]
    cells = int((~np.isnan(truth)).sum())
    assert evaluation_inputs.newest_cells(published, published)[0] == 0

    reported = evaluation_inputs.reported(published, final)
    np.testing.assert_array_equal(reported.values[-1], np.concatenate([published.values[-1, COUNTS], truth[SHARES]]))
    assert evaluation_inputs.newest_cells(reported, published) == ((~np.isnan(truth[SHARES])).sum(), cells)
    np.testing.assert_array_equal(evaluation_inputs.finalized(published, final).values[-1], truth)


def test_prescribed_draws_are_the_same_for_every_recipe():
    origin = date(2025, 1, 4)

    def flu_inputs(draw, **fields):
        recipe = worlds.tiny_recipe(**fields)
        prescribed = evaluation_inputs.Prescribed(worlds.panel_for(recipe), "2024-25")
        return prescribed(worlds.panel_for(recipe, origin), draw).values[-8:, 0]

    np.testing.assert_array_equal(flu_inputs(0), flu_inputs(0, pathogens=["flu"], history_weeks=8))
    assert any(not np.array_equal(flu_inputs(0), flu_inputs(draw), equal_nan=True) for draw in (1, 2))

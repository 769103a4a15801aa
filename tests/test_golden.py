import pandas as pd

from tests import golden


def test_every_kind_of_recipe_forecasts_as_recorded(home):
    """Within what another processor's rounding does to a short training."""
    made, recorded = golden.excerpt(golden.forecasts(home)), pd.read_parquet(golden.FILE)
    pd.testing.assert_frame_equal(made[golden.KEY], recorded[golden.KEY], check_dtype=False)
    one_step = recorded["target"].map(lambda target: 1 if "hosp" in target else 1e-5)
    moved = (made["value"] - recorded["value"]).abs() > one_step + 0.03 * recorded["value"]
    assert sorted(set(recorded["recipe"][moved])) == [], golden.__doc__

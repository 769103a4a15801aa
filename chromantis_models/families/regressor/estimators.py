"""Building the scikit-learn estimator that a recipe names."""

import difflib
from functools import cache
from typing import Any

from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

from chromantis_models.families.regressor.family import RegressorChoices


def estimator(choices: RegressorChoices, seed: int, level: float) -> Pipeline:
    """An unfitted pipeline. Most regressors need their features whole and on one scale, so it sees to both.

    Raises ValueError for a regressor or a parameter that scikit-learn does not have.
    """
    if not (kind := _regressors().get(choices.regressor)):
        close = difflib.get_close_matches(choices.regressor, _regressors(), n=1, cutoff=0)
        raise ValueError(f"scikit-learn has no regressor {choices.regressor!r} (did you mean {close[0]!r}?)")
    parameters: dict[str, Any] = dict(choices.parameters)
    if choices.quantile_parameter:
        parameters[choices.quantile_parameter] = level
    try:
        regressor = kind(**parameters)
    except TypeError as error:
        raise ValueError(f"{error}; see the parameters of {choices.regressor} in scikit-learn's manual") from None
    if "random_state" in regressor.get_params() and "random_state" not in parameters:
        regressor.set_params(random_state=seed)
    imputer = SimpleImputer(strategy="constant", fill_value=0, add_indicator=True, keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler(), regressor)


@cache
def _regressors() -> dict[str, type]:
    return dict(all_estimators(type_filter="regressor"))

"""The key of a fold partition: `recipe@season`, or `recipe@reference date` for one round's production fit."""

import re
from datetime import date
from typing import Literal

from pydantic import Field

from chromantis_assets.stages.recipes import NAME
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Folds, Inputs
from chromantis_models.core.weeks import round_named, season_of
from chromantis_models.revisions.choices import View


class FoldKey(Config):
    """A recipe and the season or round that it is fitted for.

    Options follow as `~name=value`. Without them, the problem and the recipe decide.
    """

    recipe: str = Field(pattern=f"^{NAME}$")
    period: str = Field(pattern=r"^\d{4}-\d\d(-\d\d)?$")
    folds: Folds | None = None
    inputs: Inputs | None = None
    replay: Inputs | None = None  # forecast from these inputs with the fits made for `inputs`
    view: View | None = None  # a diagnostic view, in place of the recipe's own
    reach: Literal["season"] | None = (
        None  # forecast to the season's end, for the peaks, and not the problem's horizons
    )

    @classmethod
    def parse(cls, text: str) -> "FoldKey":
        """The key that `str` writes as this text."""
        if not (found := re.fullmatch(r"([^@]+)@([^~]+)((?:~\w+=\w+)*)", text)):
            raise ChromantisError(f"{text!r} is not a fold key. Write recipe@season, such as default@2025-26.")
        options = dict(re.findall(r"~(\w+)=(\w+)", found[3]))
        return cls.from_fields(options | {"recipe": found[1], "period": found[2]}, repr(text))

    def __str__(self) -> str:
        options = self.model_dump(exclude={"recipe", "period"}, exclude_none=True)
        return f"{self.recipe}@{self.period}" + "".join(f"~{name}={value}" for name, value in options.items())

    @property
    def reference_date(self) -> date | None:
        """The round of a production fit, and None for a season's fold."""
        return round_named(self.period) if self.period.count("-") == 2 else None

    @property
    def season(self) -> str:
        """The season of the fold, or of its round."""
        return season_of(self.reference_date) if self.reference_date else self.period

    @property
    def is_replay(self) -> bool:
        """Whether it only forecasts anew, with another key's fits."""
        return bool(self.replay or self.view)

    def for_recipe(self, name: str) -> "FoldKey":
        """The same fold for another recipe, such as a mixture's member."""
        return self.model_copy(update={"recipe": name})

"""A release: the fits that production uses, pinned by the hashes of their files.

It owns copies of them and its own problem, so it needs neither the recipes nor the cache of fits that it came from.
"""

import json
import shutil
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import AwareDatetime, Field

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.storage.files import atomic, digest, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use
from chromantis_assets.storage.integrity import changed_files, hashes_of
from chromantis_models.combining.mixtures import Pool, leaves
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError

FORMAT_VERSION = 1


class Pinned(Config):
    """A folder, by the SHA-256 of each of its files."""

    files: dict[str, str]

    @property
    def name(self) -> str:
        """The name of the release's own copy of the folder."""
        return digest(sorted(self.files.items()))


class PinnedSeed(Config):
    """One seed's fit, with its correction model."""

    seed: int
    fit: Pinned
    correction: Pinned | None = None  # for a family that wants one


class Member(Config):
    """A recipe's seeds; or a mixture of members; or, with neither, the baseline, which needs no fit."""

    recipe: str
    weight: float = 1.0
    choices: dict[str, Any] = Field(default_factory=dict)  # the view of a recipe, or how a mixture combines
    seeds: tuple[PinnedSeed, ...] = ()
    members: tuple["Member", ...] = ()

    def as_model(self) -> "Member | Pool":
        """The form that `evaluate` takes, with the members that are no mixtures as its leaves."""
        if not self.members:
            return self
        return Pool(
            [own.as_model() for own in self.members], [own.weight for own in self.members], self.choices["combine"]
        )

    def describe(self) -> str:
        """The weights, recipes, seeds and views in one line."""
        if self.members:
            return " + ".join(f"{member.weight:g} × [{member.describe()}]" for member in self.members)
        view = self.choices.get("forecast_view")
        return f"{self.recipe}, {len(self.seeds)} seeds, {view} view" if view else self.recipe


class Release(Config):
    """A model for production: which fits it pools, and what they learned from."""

    format_version: int = FORMAT_VERSION
    label: str
    first_round: date
    cutoff: AwareDatetime  # nothing published later was learned from
    model: Member
    season: Member | None  # the sampled recipe behind the peaks
    problem: dict[str, Any]
    method_hash: str
    automatic_for: str | None = None  # the hash of the recipes and seeds for which a forecast fitted it
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The label and the first round, with a hash of all the rest."""
        return f"{self.label}-{self.first_round}-{digest(self.model_dump_json(exclude_defaults=True))[:8]}"

    @property
    def pins(self) -> list[Pinned]:
        """Every fit and correction model that it pins."""
        members = (*leaves(self.model.as_model()), *filter(None, [self.season]))
        return [own for member in members for seed in member.seeds for own in (seed.fit, seed.correction) if own]

    def require_old_enough(self, round_: Round) -> None:
        """Refuse a round whose deadline came before something that the release learned."""
        if self.cutoff > round_.deadline:
            spoken = round_.host.spoken
            raise ChromantisError(
                f"The release {self.name} learned from data up to {spoken(self.cutoff)}, after the deadline of the "
                f"round {round_.reference_date}, {spoken(round_.deadline)}. Choose an older release, or none."
            )


class Releases:
    """A home's releases, their pinned files, and which have been promoted."""

    def __init__(self, home: Home) -> None:
        self.home, self.folder = home, home.paths.releases
        self.pinned = self.folder / "pinned"
        self._promotions = self.folder / "promoted.txt"

    @property
    def names(self) -> list[str]:
        """The names of the stored releases."""
        return sorted(file.stem for file in self.folder.glob("*.json"))

    def file_of(self, name: str) -> Path:
        """The file that describes a release."""
        return self.folder / f"{name}.json"

    def __getitem__(self, name: str) -> Release:
        if name not in self.names:
            raise ChromantisError(f"There is no release {name!r}. `chromantis release list` shows those that exist.")
        path = self.file_of(name)
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ChromantisError(f"The release {name} was made by a newer Chromantis. Upgrade to use it.")
            release = Release.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            release = None
        if release is None or release.name != name:
            raise ChromantisError(
                f"{path} was changed after the release was made, so its fits, views or weights are not the pinned "
                "ones. Restore it, or remove it and create a new release."
            )
        return release

    def all(self) -> list[Release]:
        """Every release, in the order of their cutoffs."""
        return sorted((self[name] for name in self.names), key=lambda release: release.cutoff)

    def add(self, release: Release) -> None:
        """Store a release whose files are pinned."""
        write_text(self.file_of(release.name), release.model_dump_json(indent=1))

    def pin(self, source: Path) -> Pinned:
        """Copy a fit's folder into the releases.

        A damaged copy of the same files is replaced, so creating a release again restores it.
        """
        pinned = Pinned(files=hashes_of(source))
        folder = self.pinned / pinned.name
        for file in changed_files(folder, pinned.files):
            with atomic(file) as temporary:
                shutil.copyfile(source / file.name, temporary)
        return pinned

    def verified(self, pinned: Pinned) -> Path:
        """The pinned folder, once each file is checked against its hash."""
        folder = self.pinned / pinned.name
        for file in changed_files(folder, pinned.files):
            raise ChromantisError(
                f"{file} is not the file that its release pinned. Restore it, or create the release again."
            )
        return folder

    def verify(self, name: str) -> None:
        """Check every file of a release against its hash."""
        for pinned in self[name].pins:
            self.verified(pinned)

    def pinned_folders(self, name: str) -> set[Path]:
        """The folders that a release needs. Releases share those that are the same."""
        return {self.pinned / pinned.name for pinned in self[name].pins}

    @property
    def promoted(self) -> list[str]:
        """The names of the promoted releases, in order. The last is the current one."""
        return self._promotions.read_text(encoding="utf-8").split() if self._promotions.exists() else []

    @property
    def current(self) -> str | None:
        """The name of the release that production uses, if one is promoted."""
        return next(reversed(self.promoted), None)

    def promote(self, name: str) -> None:
        """Make a release the current one."""
        with in_use(self.home):
            self.verify(name)
            with FileLock(self.folder / "promoted.lock"):
                if self.current != name:
                    write_text(self._promotions, "\n".join([*self.promoted, name, ""]))

    def roll_back(self) -> None:
        """Return to the release that was current before."""
        if len(self.promoted) < 2:
            raise ChromantisError("No earlier release was promoted, so there is none to roll back to. Promote one.")
        with FileLock(self.folder / "promoted.lock"):
            write_text(self._promotions, "\n".join([*self.promoted[:-1], ""]))

"""Joining a hub, from its name or its address to a home that is ready to ingest."""

import re
import tempfile
from pathlib import Path

from chromantis_assets.hubs.joining.description import SHIPPED, Description
from chromantis_assets.hubs.joining.home_files import require_new, write_home
from chromantis_assets.hubs.joining.local_areas import LOCAL_AREAS, join_local_areas
from chromantis_assets.hubs.joining.summary import describe_hub
from chromantis_assets.hubs.joining.survey import survey
from chromantis_assets.hubs.registry import Hubs
from chromantis_assets.sources.declared import declared_sources
from chromantis_assets.sources.git import GitFailure, check_reachable, open_repository, without_credentials
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import LOCAL_HUB


def join_hub(home: Home, name: str, url: str | None = None, county: str | None = None) -> str:
    """Write a new home's files for a hub, and return what was concluded. After a failure, nothing is written."""
    require_new(home)
    if name.casefold() == LOCAL_AREAS:
        return join_local_areas(home, county, url and _address(url))
    if county:
        raise ChromantisError(f"--county goes with `chromantis join {LOCAL_AREAS}`. Leave it out for {name}.")
    name = name.casefold() if name.casefold() in SHIPPED else name
    _require_free(name)
    if url is None and name not in SHIPPED:
        raise ChromantisError(
            f"Chromantis knows {' and '.join(SHIPPED)} by name, and not {name}. Give its address with --url."
        )
    found = Description.shipped(name) if url is None else _described(name, _address(url))
    written = write_home(home, found)
    joined = Home(home.path)
    hub = Hubs.of(joined)[name]
    if hub.closes_as_configured:
        hub = hub.model_copy(update={"closes_days_before": found.configured_days_before})
    return describe_hub(found, hub, joined.problem, written)


def _require_free(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise ChromantisError(
            f"{name!r} cannot name a hub. Use up to 40 letters, digits, _ and -, and --url for its address."
        )
    sources = declared_sources()
    if name.casefold() in (hub.name for hub in sources.hubs):
        raise ChromantisError(f"Every home without a problem.toml forecasts for {name}. Just run `chromantis ingest`.")
    if name.casefold() in (LOCAL_HUB, *sources.priorities):
        raise ChromantisError(f"The name {name} is taken by a built-in source. Give the hub another.")


def _address(url: str) -> str:
    """A path is made absolute, since the home's files are read from anywhere."""
    return url if ":" in url else str(Path(url).expanduser().resolve())


def _described(name: str, url: str) -> Description:
    try:
        check_reachable(url)
        if name in SHIPPED:
            return Description.shipped(name).model_copy(update={"url": url})
        with tempfile.TemporaryDirectory() as scratch:
            return survey(name, url, open_repository(url, Path(scratch, "copy")))
    except GitFailure as error:
        message = f"Cannot read a hub at {url} ({error}). Give --url a git URL, a bundle, or a folder with hub-config/."
        raise ChromantisError(without_credentials(message)) from None

"""A folder of static pages. All of it is built in memory first, so a failure leaves the last report whole."""

import json
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from chromantis_assets.storage.files import digest, write_text
from chromantis_models.core.exceptions import ChromantisError

PAGES = {
    "index": "Weekly brief",
    "backtests": "Backtests",
    "studies": "Studies",
    "revisions": "Revisions",
}
FILES = "report-files"
SIGNATURE = '<meta name="generator" content="Chromantis">'
DECIMALS = 6


def check_replaceable(folder: Path) -> None:
    """Refuse a folder in which the report would overwrite a file that Chromantis did not write."""
    for page in (folder / f"{name}.html" for name in PAGES):
        if page.exists() and (page.is_dir() or SIGNATURE.encode() not in page.read_bytes()):
            raise ChromantisError(f"{page} is not part of a Chromantis report. Move it, or choose another --out.")


class Site:
    """The pages and data files of a report, held until `write`. Every template sees the `shared` values."""

    def __init__(self, **shared: object) -> None:
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.policies["json.dumps_function"] = lambda value, **_: _json(value)
        self._templates.globals.update(shared, pages=PAGES, files=FILES)
        self._pages: dict[str, str] = {}
        self._data: dict[str, str] = {}

    def add_page(self, name: str, **context: object) -> None:
        """Render the template of that name as one of the site's pages."""
        self._pages[f"{name}.html"] = self._templates.get_template(f"{name}.html").render(context, page=name)

    def add_data(self, payload: dict[str, Any]) -> str:
        """The address of a script that a page loads when it needs it: a page opened from a file may not fetch.

        It is named by its content, so no browser pairs a new page with old numbers from its cache.
        """
        script = f"document.currentScript.payload = JSON.parse({json.dumps(_json(payload))});\n"
        name = f"data-{digest(script)}.js"
        self._data[name] = script
        return f"{FILES}/{name}"

    def write(self, folder: Path) -> Path:
        """Write the site into a folder, remove an earlier report's data files, and return the first page's path."""
        libraries = [*files(__package__).joinpath("static").iterdir(), files("plotly") / "package_data/plotly.min.js"]
        for name, text in ({file.name: file.read_text(encoding="utf-8") for file in libraries} | self._data).items():
            write_text(folder / FILES / name, text)
        for name, text in self._pages.items():
            write_text(folder / name, text)
        for file in (folder / FILES).glob("data-*.js"):
            if file.name not in self._data:
                file.unlink(missing_ok=True)
        return folder / "index.html"


def _json(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"), allow_nan=False)


def _plain(value: object) -> object:
    """Arrays as nested lists and tables as lists of rows, with null for what is unknown."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, pd.DataFrame):
        return json.loads(value.to_json(orient="records", double_precision=DECIMALS))
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a page cannot hold a {type(value).__name__}")
    known = np.isfinite(value)
    numbers = np.where(known, value, 0).astype(float).round(DECIMALS)
    return np.where(known, numbers.astype(int) if (numbers % 1 == 0).all() else numbers, np.array(None)).tolist()

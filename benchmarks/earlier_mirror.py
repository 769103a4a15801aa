"""Writes a mirror as it was when a day began, so that a later one adds real releases to a home."""

import argparse
import subprocess
import tempfile
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from chromantis_assets.sources.declared import declared_sources


def cut_bundle(bundle: Path, copy: Path, day: date) -> None:
    """Write the bundle's history without the commits from that day on."""
    with tempfile.TemporaryDirectory() as repository:

        def git(*arguments: object) -> str:
            return subprocess.check_output(["git", "-C", repository, *map(str, arguments)], text=True).strip()

        git("clone", "--quiet", "--bare", bundle, ".")
        git("update-ref", "HEAD", git("rev-list", "-1", "--first-parent", f"--before={day}T00:00Z", "HEAD"))
        git("bundle", "create", "--quiet", copy, "HEAD")


def main() -> None:
    """Cut the hubs' histories and the tables of stacked releases, and link the exports, which have one release."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path)
    parser.add_argument("day", type=date.fromisoformat)
    parser.add_argument("copy", type=Path)
    arguments = parser.parse_args()
    mirror, day, copy, sources = arguments.mirror.resolve(), arguments.day, arguments.copy.resolve(), declared_sources()
    (copy / "hubs").mkdir(parents=True)
    for hub in sources.hubs:
        cut_bundle(hub.bundle(mirror), hub.bundle(copy), day)
    release_days = {table.path: table.release_day for table in sources.mirror_tables}
    for file in filter(Path.is_file, mirror.glob("data/*/*")):
        (own := copy / file.relative_to(mirror)).parent.mkdir(parents=True, exist_ok=True)
        if column := release_days.get(file.relative_to(mirror).as_posix()):
            rows = parquet.read_table(file)
            parquet.write_table(rows.filter(pc.less(rows[column].cast(pa.string()), str(day))), own)
        else:
            own.symlink_to(file)


if __name__ == "__main__":
    main()

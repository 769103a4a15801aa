"""A repository's git history, from a URL or a bundle alike.

The local copy is bare and blobless: it holds commits and trees, and only those files that are asked for.
"""

import errno
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from chromantis_assets.storage.files import atomic
from chromantis_models.core.exceptions import ChromantisError

TIP = "refs/heads/published"
CONTACT_SECONDS = 45
FETCH_SECONDS = 1800
STALL_LIMIT = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
# With a damaged pack, fetching missing objects on demand starts one git after another without end.
FIXED_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"}
FILE_SIZE_SIGNAL = 25
DISK_IS_FULL = f"No space left|Out of diskspace|quota exceeded|File too large|died of signal {FILE_SIZE_SIGNAL}"
# Whatever the user's own configuration says: it could hide the first commit, or add lines to the log.
SETTINGS = (
    *("gc.auto=0", "maintenance.auto=false", "core.quotePath=false", "color.ui=false", "core.deltaBaseCacheLimit=512m"),
    *("log.showRoot=true", "log.showSignature=false", "log.follow=false"),
)


@dataclass(frozen=True)
class FileVersion:
    """One content of one file in a repository, with the time at which it reached the branch."""

    path: str
    blob: str
    committed_at: datetime

    @property
    def identity(self) -> str:
        """The same in a rewritten history, as long as the same content landed at the same time."""
        return f"{self.path}@{self.committed_at.isoformat()}@{self.blob}"


class GitFailure(ChromantisError):
    """A repository could not be read. The message is a clause that gives git's reason."""


def _command(*arguments: str | Path) -> list[str]:
    return ["git", *(word for setting in SETTINGS for word in ("-c", setting)), *map(str, arguments)]


def _environment() -> dict[str, str]:
    return STALL_LIMIT | dict(os.environ) | FIXED_ENVIRONMENT


def _git(*arguments: str | Path, stdin: bytes = b"", seconds: int = FETCH_SECONDS) -> bytes:
    try:
        done = subprocess.run(
            _command(*arguments), input=stdin, capture_output=True, env=_environment(), timeout=seconds
        )
    except FileNotFoundError:
        raise ChromantisError("Chromantis reads the hubs with git, which is not installed. Install it.") from None
    except subprocess.TimeoutExpired:
        raise GitFailure(f"no answer in {seconds} seconds") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        if done.returncode == -FILE_SIZE_SIGNAL or re.search(DISK_IS_FULL, said):
            raise OSError(errno.ENOSPC, "git could not write its copy of the hub")
        cause = re.search(r"^(?:fatal|error): (.*)", said, re.MULTILINE)
        raise GitFailure(cause[1] if cause else said.partition("\n")[0] or "it has no commits")
    return done.stdout


def without_credentials(text: str) -> str:
    """The text without the user names and passwords of any URLs in it."""
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


def check_reachable(url: str) -> None:
    """Raise GitFailure unless the repository answers soon, and has a commit."""
    if not is_plain_folder(url):
        _git("ls-remote", "--exit-code", "--", url, "HEAD", seconds=CONTACT_SECONDS)


def is_plain_folder(url: str) -> bool:
    """Whether the address is a hub's folder without a git history, such as an unpacked download."""
    return ":" not in url and Path(url, "hub-config").is_dir() and not Path(url, ".git").exists()


class Folder:
    """A hub's files without their history. Each has one version, which dates from its last change."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def versions(self, paths: Iterable[str]) -> list[FileVersion]:
        """The files at or under `paths`, oldest first."""
        found = (file for path in paths for file in (self.folder / path, *sorted((self.folder / path).rglob("*"))))
        versions = (
            FileVersion(
                file.relative_to(self.folder).as_posix(),
                hashlib.sha256(file.read_bytes()).hexdigest(),
                datetime.fromtimestamp(int(file.stat().st_mtime), UTC),
            )
            for file in found
            if file.is_file()
        )
        return sorted(versions, key=lambda version: version.committed_at)

    def paths(self) -> list[str]:
        """The paths of all its files."""
        return sorted(file.relative_to(self.folder).as_posix() for file in self.folder.rglob("*") if file.is_file())

    def prefetch(self, versions: Iterable[FileVersion]) -> None:
        """There is nothing to download."""

    def read(self, versions: Sequence[FileVersion]) -> Iterator[bytes]:
        """The content of each file."""
        return ((self.folder / version.path).read_bytes() for version in versions)


def open_repository(url: str, copy: Path) -> "Repository | Folder":
    """The files at an address. Those of a git repository are read from `copy`, which is brought up to date."""
    return Folder(Path(url)) if is_plain_folder(url) else Repository(url, copy)


class Repository:
    """The local copy of a repository."""

    def __init__(self, url: str, folder: Path, fetch_seconds: int = FETCH_SECONDS) -> None:
        """Bring the copy in `folder` up to date. No other process may be using the copies beside it."""
        self._fetch_seconds = fetch_seconds
        if folder.exists():
            for lock in (*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")):  # left by a git that was killed
                lock.unlink()
            self._fetch(folder)
        else:
            with atomic(folder) as temporary:
                _git("init", "--quiet", "--bare", temporary)
                _git("--git-dir", temporary, "remote", "add", "--", "origin", url)
                self._fetch(temporary)
        self.folder = folder

    def _fetch(self, folder: Path) -> None:
        _git(
            "--git-dir",
            folder,
            "fetch",
            "--quiet",
            "--no-tags",
            "--filter=blob:none",
            "origin",
            f"+HEAD:{TIP}",
            seconds=self._fetch_seconds,
        )

    def versions(self, paths: Iterable[str]) -> list[FileVersion]:
        """Each version of the files at or under `paths`, oldest first, timed by when it reached the branch."""
        log = _git(
            *("--git-dir", self.folder, "log", "--reverse", "--first-parent", "--diff-merges=first-parent"),
            *("--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--format=%ct", TIP, "--", *paths),
        )
        versions: list[FileVersion] = []
        landed: dict[str, datetime] = {}
        committed_at = datetime.min.replace(tzinfo=UTC)
        for line in filter(None, log.decode().splitlines()):
            if not line.startswith(":"):
                committed_at = datetime.fromtimestamp(int(line), UTC)
                continue
            change, path = line.split("\t", 1)
            # A version follows the one before it, whatever the committer's clock said.
            follows = landed[path] + timedelta(microseconds=1) if path in landed else committed_at
            landed[path] = max(committed_at, follows)
            versions.append(FileVersion(path, change.split()[3], landed[path]))
        return versions

    def paths(self) -> list[str]:
        """The paths of all the files that it has now."""
        return _git("--git-dir", self.folder, "ls-tree", "-r", "--name-only", TIP).decode().splitlines()

    def prefetch(self, versions: Iterable[FileVersion]) -> None:
        """Download, in one request, what `read` is to read."""
        held = _git("--git-dir", self.folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        if wanted := {version.blob.encode() for version in versions} - set(held.split()):
            _git(
                *("--git-dir", self.folder, "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet"),
                *("--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin"),
                stdin=b"\n".join(sorted(wanted)),
                seconds=self._fetch_seconds,
            )

    def read(self, versions: Sequence[FileVersion]) -> Iterator[bytes]:
        """One git reads them all: it then unpacks a chain of changes only once."""
        command, pipe = _command("--git-dir", self.folder, "cat-file", "--batch"), subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_environment()) as git:
            assert git.stdin and git.stdout
            for version in versions:
                os.write(git.stdin.fileno(), f"{version.blob}\n".encode())
                header = re.fullmatch(rb"\w+ blob (\d+)\n", git.stdout.readline())
                content = git.stdout.read(int(header[1])) if header else b""
                if not header or git.stdout.read(1) != b"\n":
                    raise GitFailure(f"{version.path} is missing from its history")
                yield content

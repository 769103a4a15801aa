"""Committing to a branch of the user's clone of a hub, without touching what they have checked out."""

import os
import subprocess
import tempfile
from pathlib import Path

from chromantis_models.core.exceptions import ChromantisError

GIT_SECONDS = 300
MAIN_BRANCHES = ("refs/heads/main", "refs/heads/master", "HEAD")


class Fork:
    """A user's clone of a hub, and the branch in it that takes one round's files."""

    def __init__(self, folder: Path, branch: str) -> None:
        self.folder, self.branch, self.ref = folder, branch, f"refs/heads/{branch}"
        if not (folder / ".git").exists():
            raise ChromantisError(f"{folder} is not a git clone. Give the folder of your fork of the hub.")
        self.base = next(filter(None, map(self._find, MAIN_BRANCHES)), "")
        if not self.base:
            raise ChromantisError(f"{folder} has no commit. Give the folder of your fork of the hub.")
        if f"branch {self.ref}" in self._git("worktree", "list", "--porcelain").splitlines():
            raise ChromantisError(f"The branch {branch} is checked out in {folder}. Switch to another one first.")
        self.tip = self._find(self.ref)

    def blob_in_hub(self, name: str) -> str | None:
        """The file as the fork's main branch has it."""
        listed = self._git("ls-tree", self.base, "--", name).split()
        return listed[2] if listed else None

    def text_in_hub(self, name: str) -> str | None:
        """The text of a file on the fork's main branch."""
        blob = self.blob_in_hub(name)
        return self._git("cat-file", "blob", blob) if blob else None

    def blob_of(self, content: bytes) -> str:
        """The hash that git would give a file of this content. Nothing is stored."""
        return self._git("hash-object", "--stdin", stdin=content)

    def commit(self, files: dict[str, bytes | None], message: str) -> bool:
        """Commit files to the branch, deleting those that are None. Returns False if it held all this already."""
        parent = self.tip or self.base
        with tempfile.TemporaryDirectory() as scratch:
            index = Path(scratch, "index")
            self._git("read-tree", "--no-sparse-checkout", parent, index=index)
            for name, content in files.items():
                if content is None:
                    self._git("update-index", "--force-remove", "--", name, index=index)
                else:
                    blob = self._git("hash-object", "-w", "--stdin", stdin=content)
                    self._git("update-index", "--add", "--cacheinfo", "100644", blob, name, index=index)
            tree = self._git("write-tree", "--missing-ok", index=index)
        if tree == self._find(f"{parent}^{{tree}}"):
            return False
        commit = self._git("commit-tree", tree, "-p", parent, stdin=message.encode())
        self._git("update-ref", self.ref, commit, self.tip)
        return True

    def _find(self, revision: str) -> str:
        return self._git("rev-parse", "--quiet", "--verify", revision, may_fail=True)

    def _git(self, *arguments: str, stdin: bytes = b"", index: Path | None = None, may_fail: bool = False) -> str:
        environment = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
        command = ["git", "-C", str(self.folder), *arguments]
        try:
            done = subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=GIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise ChromantisError(f"git did not finish in {self.folder}. Check the clone, and try again.") from None
        if done.returncode and not may_fail:
            cause = " ".join(done.stderr.decode(errors="replace").split())
            raise ChromantisError(f"git failed in {self.folder}: {cause} Put that right, and submit again.")
        return done.stdout.decode(errors="replace").strip()

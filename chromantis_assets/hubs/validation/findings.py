"""What validation has to say about a file."""

from dataclasses import dataclass, field

from chromantis_models.core.exceptions import ChromantisError

ROWS_NAMED = 5


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong or doubtful in a file, under the name of the rule that found it."""

    rule: str
    message: str
    rows: tuple[int, ...] = ()  # counted from 1, without the header
    example: str = ""  # the first of them

    def __str__(self) -> str:
        if not self.rows:
            return f"[{self.rule}] {self.message}"
        more = f" and {len(self.rows) - ROWS_NAMED} more" if len(self.rows) > ROWS_NAMED else ""
        named = f"{'Rows' if len(self.rows) > 1 else 'Row'} {', '.join(map(str, self.rows[:ROWS_NAMED]))}{more}"
        return f"[{self.rule}] {self.message} {named} (row {self.rows[0]}: {self.example})."


class Rejected(Exception):
    """A failure that stops the later checks."""

    def __init__(self, rule: str, message: str, rows: tuple[int, ...] = (), example: str = "") -> None:
        self.finding = Finding(rule, message, rows, example)


def stop_at(findings: list[Finding]) -> None:
    """Raise the first of the findings, if there is one, so that no later check runs."""
    for finding in findings:
        raise Rejected(finding.rule, finding.message, finding.rows, finding.example)


class InvalidFile(ChromantisError):
    """A file that the hub would reject."""


@dataclass
class Verdict:
    """All that was found in one file: failures, for which the hub would reject it, and notes."""

    failures: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def require_valid(self, name: object, remedy: str) -> None:
        """Raise InvalidFile, with the file's `name`, each failure and the remedy, if anything failed."""
        if self.failures:
            raise InvalidFile(f"{name} is not valid: {' '.join(map(str, self.failures))} {remedy}")

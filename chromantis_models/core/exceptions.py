"""The error that users can act on, and any error in words."""


class ChromantisError(Exception):
    """A failure that the user can remedy. The message names the cause and the remedy."""


def cause_of(error: Exception) -> str:
    """An error in words for a record or an alert. Ours are sentences already."""
    return str(error) if isinstance(error, ChromantisError) else f"{type(error).__name__}: {error}"

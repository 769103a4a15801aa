class ChromantisError(Exception):
    """A failure that the user can remedy. The message names the cause and the remedy."""

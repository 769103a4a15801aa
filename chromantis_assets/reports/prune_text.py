"""What `chromantis prune` would free, for the terminal."""

from itertools import groupby

from tabulate import tabulate

from chromantis_assets.production.pruning import Survey


def megabytes(size: int) -> str:
    """A number of bytes, for people."""
    return f"{size / 1e6:,.1f} MB"


def describe_survey(found: Survey, home_size: int) -> str:
    """The notes, a table by kind, and the total against the home's size in bytes."""
    more = "" if found.everything else " `--all` adds what would take time to make again."
    if not found.spare:
        return "\n".join([*found.notes, f"There is nothing to free of the home's {megabytes(home_size)}.{more}"])
    sizes = {kind: [one.size for one in own] for kind, own in groupby(found.spare, lambda one: one.kind)}
    rows = [(kind, len(own), megabytes(sum(own))) for kind, own in sizes.items()]
    table = tabulate(rows, ["can be freed", "count", "size"], colalign=("left", "right", "right"))
    total = megabytes(sum(one.size for one in found.spare))
    return "\n".join([*found.notes, table, f"That is {total} of the home's {megabytes(home_size)}.{more}"])

"""The `method` of backtests and studies that earlier versions stored, in which some facts were only in sentences.

No other code reads a fact out of a note.
"""

from typing import Any


def upgraded_member(member: dict[str, Any]) -> dict[str, Any]:
    """A pooled member with its `has_hindsight`, which used to be a note that began with that word."""
    if "has_hindsight" in member:
        return member
    return member | {"has_hindsight": any(note.startswith("Hindsight") for note in member["notes"])}


def upgraded_method(method: dict[str, Any]) -> dict[str, Any]:
    """A stored method in the present form."""
    return method | {"members": [upgraded_member(member) for member in method["members"]]}


def method_from_notes(notes: list[str]) -> dict[str, Any]:
    """The method of a study that has only notes. Its filled cells were not counted, so its one member has no counts.

    The first note reads like "forward folds, as_published inputs; the control is small."
    """
    folds, _, inputs = notes[0].split()[:3]
    member = {"has_hindsight": any(": Hindsight" in note for note in notes[1:]), "notes": []}
    return {"folds": folds, "inputs": inputs, "members": [member]}

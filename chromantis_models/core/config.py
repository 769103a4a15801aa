"""TOML files checked by frozen models that reject unknown fields."""

import difflib
import re
import tomllib
import types
import typing
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from chromantis_models.core.exceptions import ChromantisError

FAULTS_NAMED = 3
SECRET_FIELD = re.compile(r"webhook|token|secret|password|api_?key", re.IGNORECASE)
ADDRESS = re.compile(r"(\w+://)[^\s'\"]+")  # its path or its user part may be a credential


class Config(BaseModel):
    """Settings that are checked on construction. Their errors show no secret, wherever in the file it stands."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)
    noun: ClassVar[str | None] = None  # what errors call it; by default, the class's name

    @classmethod
    def _noun(cls) -> str:
        return cls.noun or cls.__name__.lower()

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """The settings in a TOML file."""
        return cls.from_fields(read_toml(path), str(path))

    @classmethod
    def from_fields(cls, fields: dict[str, Any], origin: str) -> Self:
        """The settings with these fields. An error names `origin` as the place to correct."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            faults = "; ".join(_describe(fault, cls) for fault in error.errors()[:FAULTS_NAMED])
            raise ChromantisError(f"{origin} is not a valid {cls._noun()}: {faults}.") from None

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """What an earlier version wrote, which may have had settings that this one has dropped."""
        try:
            return cls.model_validate(fields, extra="ignore")
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise ChromantisError(
                f"This Chromantis cannot use the stored {cls._noun()}'s setting {field!r}. Fit it again."
            ) from None


def read_toml(path: Path) -> dict[str, Any]:
    """The fields of a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ChromantisError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise ChromantisError(f"{path} is not valid UTF-8 TOML: {_masked(str(error))}. Correct the file.") from None


def _describe(fault: ErrorDetails, model: type[BaseModel]) -> str:
    field = _masked(".".join(map(str, fault["loc"])))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(str(fault["loc"][-1]), _field_names(model), n=1)
        if close == [fault["loc"][-1]]:
            return f"field '{field}' belongs in another table (move it)"
        return f"unknown field '{field}' ({f'did you mean {close[0]!r}?' if close else 'remove it'})"
    if fault["type"] == "missing":
        return f"field '{field}' is required"
    reason = fault["msg"].removeprefix("Value error, ")
    for address in ADDRESS.finditer(repr(fault["input"])):
        reason = reason.replace(address[0], _masked(address[0]))
    if not field:
        return reason
    if SECRET_FIELD.search(field):
        return f"{field}: {reason}"
    return f"{field} = {_shown(fault['input'])}: {reason}"


def _shown(value: object) -> str:
    """A misplaced table may hold a secret under any name, so only its names are shown."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_masked(str(name))} = ..." for name in value) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return _masked(repr(value))


def _masked(text: str) -> str:
    return ADDRESS.sub(r"\1...", text)


def _field_names(annotation: Any) -> list[str]:
    """The fields of a model and of the models nested in it."""
    if not isinstance(annotation, types.GenericAlias) and isinstance(annotation, type):
        fields = annotation.model_fields if issubclass(annotation, BaseModel) else {}
        return [*fields, *(name for field in fields.values() for name in _field_names(field.annotation))]
    return [name for argument in typing.get_args(annotation) for name in _field_names(argument)]

"""Docstrings as descriptions in the web UI, for the kinds of definition whose docstrings Dagster ignores."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Definition = TypeVar("Definition")


def described(
    decorator: Callable[..., Callable[[Any], Definition]], **options: Any
) -> Callable[[Callable[..., Any]], Definition]:
    """Dagster's `decorator` with those options, and with the function's docstring as its description."""
    return lambda function: decorator(description=inspect.getdoc(function), **options)(function)

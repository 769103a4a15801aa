"""A hub's `tasks.json`: which forecasts it takes in which rounds."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any


@dataclass(frozen=True)
class ModelTask:
    """One block of `model_tasks`, with the round that it belongs to."""

    spec: dict[str, Any]
    round_spec: dict[str, Any]

    def allowed(self, task_id: str) -> list[str]:
        """A column's permitted values, as text. Empty where the column must be blank."""
        values = self.spec["task_ids"].get(task_id) or {}
        return [str(value) for kind in ("required", "optional") for value in values.get(kind) or []]

    @property
    def output_types(self) -> dict[str, Any]:
        return self.spec["output_type"]

    def output_ids(self, output_type: str) -> list[Any]:
        ids = self.output_types.get(output_type, {}).get("output_type_id") or {}
        return [value for kind in ("required", "optional") for value in ids.get(kind) or []]


@dataclass(frozen=True)
class HubConfig:
    model_tasks: tuple[ModelTask, ...]

    @classmethod
    def parse(cls, text: str) -> "HubConfig":
        """Raises ValueError unless the text has the outline of a hubverse configuration."""
        try:
            rounds = json.loads(text)["rounds"]
            config = cls(tuple(ModelTask(task, round_) for round_ in rounds for task in round_["model_tasks"]))
            _ = config.reference_dates, [task.output_types for task in config.model_tasks]
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"not a hubverse tasks.json: {error!r}") from None
        return config

    @property
    def reference_dates(self) -> set[date]:
        return {date.fromisoformat(day) for task in self.model_tasks for day in task.allowed("reference_date")}

    def tasks_of(self, reference_date: date) -> list[ModelTask]:
        return [task for task in self.model_tasks if str(reference_date) in task.allowed("reference_date")]

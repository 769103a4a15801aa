"""A hub's `tasks.json`: which forecasts it takes in which rounds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from chromantis_assets.formats.dialects import Dialect, listed, window_day


@dataclass(frozen=True)
class ModelTask:
    """One block of `model_tasks`, with the round that it belongs to."""

    spec: dict[str, Any]
    round_spec: dict[str, Any]
    as_listed: "ModelTask | None" = field(default=None, repr=False)  # in the hub's dialect, if it has one

    def allowed(self, task_id: str) -> list[str]:
        """A column's permitted values, as text. Empty where the column must be blank."""
        return list(map(str, listed(self.spec, task_id)))

    def takes(self, task_id: str, values: Sequence[object]) -> list[bool]:
        """For each value, whether the task permits it in that column. None stands for a blank."""
        allowed = set(self.allowed(task_id))
        return [not allowed if value is None else str(value) in allowed for value in values]

    def required(self, task_id: str) -> list[str]:
        """The values of a column that every forecast must cover, as text."""
        return list(map(str, listed(self.spec, task_id, ("required",))))

    @property
    def task_ids(self) -> list[str]:
        """The names of the columns that say what is forecast, such as `horizon`."""
        return list(self.spec["task_ids"])

    @property
    def derived_task_ids(self) -> list[str]:
        """The columns that follow from the others, and so are left out when rows are matched to tasks."""
        return self.round_spec.get("derived_task_ids") or []

    @property
    def output_types(self) -> dict[str, Any]:
        """The specification of each kind of output that the task takes, such as "quantile"."""
        return self.spec["output_type"]

    def output_ids(self, output_type: str) -> list[Any]:
        """The levels or categories that the task takes of one kind of output, the required ones first."""
        ids = self.output_types.get(output_type, {}).get("output_type_id") or {}
        return [value for kind in ("required", "optional") for value in ids.get(kind) or []]

    def required_output_ids(self, output_type: str) -> list[str]:
        """The levels or categories that a forecast of this kind must all give, as text."""
        return [
            str(value) for value in (self.output_types[output_type].get("output_type_id") or {}).get("required") or []
        ]

    def is_required(self, output_type: str) -> bool:
        """Whether whatever a file forecasts must have this kind of output.

        Before schema 4, required IDs made their type required.
        """
        spec = self.output_types.get(output_type)
        if spec is None:
            return False
        before_schema_4 = spec.get("output_type_id_params", {}).get("is_required")
        return bool(spec.get("is_required", before_schema_4 or self.required_output_ids(output_type)))

    @property
    def sampling(self) -> dict[str, Any]:
        """The task's rules for samples, such as their number. Empty where it takes none."""
        return self.output_types.get("sample", {}).get("output_type_id_params", {})

    @property
    def compound_task_ids(self) -> list[str]:
        """The columns that one sample holds constant. Unless the hub says otherwise, all of them."""
        return self.sampling.get("compound_taskid_set") or self.task_ids


@dataclass(frozen=True)
class HubConfig:
    """One version of a hub's tasks.json, translated from the hub's dialect into our terms."""

    model_tasks: tuple[ModelTask, ...]
    dialect: Dialect

    @classmethod
    def parse(cls, text: str, dialect: Dialect) -> "HubConfig":
        """The configuration in a text. Raises ValueError unless it has the outline of a hubverse one."""
        try:
            document = json.loads(text)
            rounds = [{"derived_task_ids": document.get("derived_task_ids")} | round_ for round_ in document["rounds"]]
            tasks = [ModelTask(task, round_) for round_ in rounds for task in round_["model_tasks"]]
            if not dialect.is_plain:
                from chromantis_assets.hubs.translation import task_in_our_terms  # imports pyarrow

                tasks = [ModelTask(task_in_our_terms(task.spec, dialect), task.round_spec, task) for task in tasks]
            config = cls(tuple(tasks), dialect)
            _ = config.closing_days(), [task.output_types for task in config.model_tasks]
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"not a hubverse tasks.json: {error!r}") from None
        return config

    @property
    def reference_dates(self) -> set[date]:
        """The Saturdays of all the rounds that it lists."""
        return {date.fromisoformat(day) for task in self.model_tasks for day in task.allowed("reference_date")}

    def tasks_of(self, reference_date: date) -> list[ModelTask]:
        """The model tasks that list the round; none if the configuration lacks it."""
        return [task for task in self.model_tasks if str(reference_date) in task.allowed("reference_date")]

    def closing_days(self) -> dict[date, date]:
        """The last day of each round's `submissions_due`, by reference date."""
        return {
            day: window_day(task.round_spec["submissions_due"], "end", day + self.dialect.round_shift)
            for task in self.model_tasks
            for day in map(date.fromisoformat, task.allowed("reference_date"))
        }

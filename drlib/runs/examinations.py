"""Further simulations of stored policies, whose tables the store keeps."""

import json
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from drlib.learning.descriptions import describe
from drlib.learning.experiment import Experiment, key_of
from drlib.learning.run import Run
from drlib.runs.store import Store
from drlib.tasks.task import Task


@dataclass(frozen=True)
class Examination:
    """A job for `run_all`, whose result is the table `measure(run, domains, size, **settings)`."""

    measure: Callable[..., pd.DataFrame]
    """Known by its name, so rename it when its meaning changes."""
    run: Run
    domains: Mapping[str, Task]
    size: int
    """Counts its episodes, starts or steps."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    steps: ClassVar[int] = 0
    """Of training, for the progress bar."""

    @cached_property
    def description(self) -> dict[str, Any]:
        return {
            "examination": self.measure.__name__,
            "run": self.run.experiment.key,
            "weights": self.run.require_policy().digest,
            "tasks": describe(self.domains),
            "size": self.size,
        } | describe(self.settings)

    @property
    def key(self) -> str:
        return key_of(self.description)

    def perform(self) -> pd.DataFrame:
        return self.measure(self.run, self.domains, self.size, **self.settings)

    def read(self, store: Store) -> pd.DataFrame | None:
        """The stored table, unless it is missing or stale."""
        rows = store.read_journal(self.key, self.domains)
        return pd.DataFrame(rows) if rows else None

    def write(self, store: Store, table: pd.DataFrame) -> None:
        rows = json.loads(table.to_json(orient="records", double_precision=6))
        store.extend_journal(self.key, self.domains, self.description, rows)

    def planned(self, store: Store) -> list[Experiment]:
        return []

    def rounds(self, store: Store) -> Generator[list[Work], list[Any], pd.DataFrame]:
        (table,) = yield [self]
        return table


Work = Experiment | Examination
"""What one worker does at a time."""
type Outcome = Run | pd.DataFrame

"""Taking runs from a store, and training the missing ones side by side."""

import dataclasses
import json
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, Protocol, runtime_checkable

from loky import cpu_count

from drlib import checks, limits
from drlib.identity import reload
from drlib.learning.descriptions import describe
from drlib.learning.experiment import Experiment
from drlib.learning.run import Run
from drlib.progress import progress_bar
from drlib.runs.examinations import Examination, Outcome, Work
from drlib.runs.store import Folder, Store
from drlib.runs.workers import Workers

Rounds = Generator[Sequence[Work], list[Any], Any]
"""Yields the work that it needs next, is sent the outcomes, and returns its result."""


@runtime_checkable
class Search(Protocol):
    """A job whose next trainings depend on the results of its earlier ones."""

    def rounds(self, store: Store) -> Rounds: ...

    def planned(self, store: Store) -> list[Experiment]:
        """Every training that it may need, with stand-ins for those not yet proposed."""


Job = Experiment | Search


class RunsFailed(RuntimeError):
    """Some trainings failed. All others are finished and stored."""


def run_all(
    jobs: Iterable[Job],
    store: Store | Folder,
    workers: int | None = None,
    progress: bool = True,
    cluster: str | None = None,
) -> list[Any]:
    """Return a run for each experiment and a result for each search, in order.

    What `store` lacks is trained, and stored as it finishes: on one process a core unless
    `workers` says otherwise, or by the Dask scheduler at the address `cluster`. Results do not
    depend on the number of workers.
    """
    jobs, store = reload(list(jobs)), store if isinstance(store, Store) else Store(store)
    size = cpu_count() if workers is None else checks.count("workers", workers, 1, limits.WORKERS)
    stored, missing = take_stock(jobs, store)  # Also finds damaged runs before any training starts.
    pool: Any = Workers(size)
    if missing:
        store.check_writable()
    if missing and cluster:
        from drlib.runs.cluster import Cluster  # Dask is optional.

        pool = Cluster(cluster)
    steps = sum(experiment.steps for experiment in missing)
    with closing(pool), progress_bar(steps, progress and steps > 0) as bar:
        return _Schedule(jobs, store, stored, missing).complete(pool, bar)


def take_stock(jobs: Iterable[Job], store: Store) -> tuple[list[Run], list[Experiment]]:
    """The distinct runs that these jobs find in the store, and the experiments that they lack."""
    distinct: dict[str, Experiment] = {}
    for job in jobs:
        if not isinstance(job, Job):
            raise TypeError(f"A job is an Experiment or a search such as BayRn, not {job!r}.")
        for experiment in [job] if isinstance(job, Experiment) else reload(job.planned(store)):
            if experiment.keep_policy or experiment.key not in distinct:
                distinct[experiment.key] = experiment
    found = [(experiment, store.find_run(experiment)) for experiment in distinct.values()]
    return [run for _, run in found if run], [experiment for experiment, run in found if not run]


def _single(experiment: Experiment) -> Rounds:
    (run,) = yield [experiment]
    return run


class _Schedule:
    """Moves each job on when the runs that it waits for are in the store."""

    def __init__(
        self, jobs: list[Job], store: Store, stored: list[Run], missing: list[Experiment]
    ) -> None:
        self.store = store
        self.runs = {(run.experiment.key, run.experiment.keep_policy): run for run in stored}
        self.rounds = [_single(j) if isinstance(j, Experiment) else j.rounds(store) for j in jobs]
        self.is_search = [not isinstance(job, Experiment) for job in jobs]
        self.results: list[Any] = [None] * len(jobs)
        self.waiting: dict[int, Sequence[Work]] = {}
        self.queue: deque[tuple[Work, bool]] = deque()
        self.unfinished: set[str] = set()
        self.keep_policy = {experiment.key for experiment in missing if experiment.keep_policy}

    def complete(self, workers: Workers, bar: Any) -> list[Any]:
        failures: list[tuple[Work, BaseException]] = []
        finished_steps = 0
        for job in range(len(self.rounds)):
            self._advance(job)
        while self.queue or workers.busy:
            ended = self._hand_out(workers) or workers.collect(timeout=0.5)
            for work, outcome in ended:
                finished_steps += work.steps
                if isinstance(outcome, BaseException):
                    failures.append((work, outcome))
                else:
                    self._put(work, outcome)
            bar.update(finished_steps + workers.steps_in_flight - bar.n)
            for job, needed in list(self.waiting.items()) if ended else []:
                if self.unfinished.isdisjoint(work.key for work in needed):
                    self._advance(job)
        if failures:
            causes = "".join(f"\n{_in_json(work)}: {error!r}" for work, error in failures)
            raise RunsFailed(
                f"{len(failures)} training(s) failed; the others are stored in"
                f" {self.store.folder}.{causes}"
            ) from failures[0][1]
        return self.results

    def _hand_out(self, workers: Workers) -> list[tuple[Work, Outcome | BaseException]]:
        """Give each idle worker work. Return what another process has done meanwhile."""
        done: list[tuple[Work, Outcome | BaseException]] = []
        while self.queue and workers.busy < workers.size:
            work, urgent = self.queue.popleft()
            if (outcome := self._get(work)) is not None:
                done.append((work, outcome))
            else:
                file = self.store.progress_file(work) if isinstance(work, Experiment) else None
                workers.submit(work, file, urgent)
        return done

    def _advance(self, job: int) -> None:
        """Feed a job from the store until it ends or needs a worker."""
        try:
            needed = self.waiting.pop(job, None) or self._resume_job(job, None)
            outcomes = [self._get(work) for work in needed]
            while all(outcome is not None for outcome in outcomes):
                needed = self._resume_job(job, outcomes)
                outcomes = [self._get(work) for work in needed]
        except StopIteration as end:
            self.results[job] = end.value
            return
        self.waiting[job] = needed
        for work, outcome in zip(needed, outcomes, strict=True):
            if outcome is None and work.key not in self.unfinished:
                self.unfinished.add(work.key)
                if isinstance(work, Experiment) and work.key in self.keep_policy:
                    work = dataclasses.replace(work, keep_policy=True)
                # A search's trainings hold up its next ones, so they go first.
                enqueue = self.queue.appendleft if self.is_search[job] else self.queue.append
                enqueue((work, self.is_search[job]))

    def _resume_job(self, job: int, outcomes: Any) -> Sequence[Work]:
        """Return the job's next work. A search may hold experiments from before an edit."""
        needed = self.rounds[job].send(outcomes)
        return reload(list(needed)) if self.is_search[job] else needed

    def _get(self, work: Work) -> Outcome | None:
        if isinstance(work, Examination):
            return work.read(self.store)
        return self.runs.get((work.key, work.keep_policy)) or self.store.find_run(work)

    def _put(self, work: Work, outcome: Any) -> None:
        if isinstance(work, Examination):
            work.write(self.store, outcome)
        else:
            self.store.put(outcome)
        self.unfinished.remove(work.key)


def _in_json(work: Work) -> str:
    return json.dumps(work.description if isinstance(work, Examination) else describe(work))

"""Worker processes on this machine, one a core."""

import os
import signal
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.backend import get_context

from drlib.learning.run import Run
from drlib.runs.examinations import Examination, Outcome, Work

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
"""To loky, importing PyTorch after a job that did without it looks like a leak."""

_parent: Connection
"""In a worker: the pipe through which it tells its parent how far its run is."""


class _Worker:
    """A process with an executor to itself, so that its death takes no other run along."""

    def __init__(self) -> None:
        self._pipe, other_end = get_context().Pipe()
        self._steps = 0
        self.executor = ProcessPoolExecutor(
            1, initializer=_start_worker, initargs=(other_end,), env=_ONE_THREAD | _NO_LEAK_CHECK
        )

    def submit(self, work: Work, progress_file: Path | None) -> Future[Any]:
        self.steps_done()  # Discards what is left from the run before.
        self._steps = 0
        return self.executor.submit(_do, work, progress_file)

    def steps_done(self) -> int:
        while self._pipe.poll():
            self._steps = self._pipe.recv()
        return self._steps


class Workers:
    """Up to `size` processes, each started when it is first needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._idle: list[_Worker] = []
        self._busy: dict[Future[Any], tuple[_Worker, Work]] = {}

    @property
    def busy(self) -> int:
        return len(self._busy)

    @property
    def steps_in_flight(self) -> int:
        return sum(worker.steps_done() for worker, _ in self._busy.values())

    def submit(self, work: Work, progress_file: Path | None, urgent: bool = False) -> None:
        """Start now. Only a cluster has a queue, in which `urgent` ones go first."""
        worker = self._idle.pop() if self._idle else _Worker()
        try:
            self._busy[worker.submit(work, progress_file)] = worker, work
        except BrokenProcessPool:  # It has died, in its last run or since.
            worker.executor.shutdown()
            self.submit(work, progress_file)

    def collect(self, timeout: float) -> list[tuple[Work, Outcome | BaseException]]:
        """Wait at most `timeout` seconds for work to end. Return each outcome, or its error."""
        outcomes: list[tuple[Work, Outcome | BaseException]] = []
        for future in wait(self._busy, timeout, FIRST_COMPLETED).done:
            worker, work = self._busy.pop(future)
            self._idle.append(worker)
            outcomes.append((work, future.exception() or unpack_outcome(work, future.result())))
        return outcomes

    def close(self) -> None:
        """Stop every process at once. Runs in flight are lost."""
        for worker in [*self._idle, *(worker for worker, _ in self._busy.values())]:
            worker.executor.shutdown(kill_workers=True)


def _start_worker(parent: Connection) -> None:
    global _parent
    _parent = parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers, but its pipe closes."""
    try:
        _parent.recv()
    finally:
        os._exit(1)


def pack_outcome(outcome: Outcome) -> Any:
    """Leave out a run's experiment: unpickling it would overwrite the sender's own classes."""
    if isinstance(outcome, Run):
        return outcome.policy, outcome.curve, outcome.scores, outcome.record
    return outcome


def unpack_outcome(work: Work, packed: Any) -> Outcome:
    """The inverse of `pack_outcome`."""
    return packed if isinstance(work, Examination) else Run(work, *packed)


def _do(work: Work, progress_file: Path | None) -> Any:
    if isinstance(work, Examination):
        return work.perform()
    from drlib.learning.training import run_experiment  # Only workers need PyTorch.

    return pack_outcome(run_experiment(work, _parent.send, progress_file))

"""Training on the workers of a Dask scheduler, which need no shared disk."""

import dataclasses
import math
import multiprocessing
import threading
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool

from drlib.learning.provenance import get_package_versions
from drlib.runs.examinations import Outcome, Work
from drlib.runs.workers import Workers, pack_outcome, unpack_outcome
from drlib.tasks.fingerprint import behaves_as, fingerprint

try:
    import distributed
except ImportError as error:
    raise ImportError(
        "A cluster needs Dask. In drlib's directory, run: pip install '.[cluster]'"
    ) from error

SECONDS_TO_CONNECT = 10
MAX_ATTEMPTS = 3
"""At a run whose process dies, as Dask allows for a run whose worker does."""

_this_thread = threading.local()


class Cluster:
    """Has the methods of `Workers`. Dask redoes the runs of a worker that is lost."""

    size = math.inf  # The scheduler keeps the queue, so that an adaptive cluster can grow to it.
    steps_in_flight = 0

    def __init__(self, address: str) -> None:
        try:
            self._client = distributed.Client(
                address, timeout=SECONDS_TO_CONNECT, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ConnectionError(f"No Dask scheduler answers at {address!r}: {error}") from None
        self._busy: dict[Any, Work] = {}
        self._news = threading.Event()

    @property
    def busy(self) -> int:
        return len(self._busy)

    def submit(self, work: Work, progress_file: Path | None, urgent: bool = False) -> None:
        fingerprints = {name: fingerprint(task) for name, task in work.domains.items()}
        parcel = _Parcel(work, work.key, fingerprints)
        future = self._client.submit(_do, parcel, priority=int(urgent), pure=False)
        future.add_done_callback(lambda _: self._news.set())
        self._busy[future] = work

    def collect(self, timeout: float) -> list[tuple[Work, Outcome | BaseException]]:
        self._news.wait(timeout)
        self._news.clear()
        outcomes: list[tuple[Work, Outcome | BaseException]] = []
        for future in [future for future in self._busy if future.done()]:
            work = self._busy.pop(future)
            try:
                outcomes.append((work, unpack_outcome(work, future.result())))
            except Exception as error:  # Whatever the training raised, or the cluster's loss.
                outcomes.append((work, error))
        return outcomes

    def close(self) -> None:
        """Disconnect, which cancels what is left."""
        self._client.close()


class _Parcel:
    """A plain object, since Dask takes dataclasses and containers apart and rebuilds them."""

    def __init__(self, work: Work, key: str, fingerprints: dict[str, Any]) -> None:
        self.work, self.key, self.fingerprints = work, key, fingerprints
        self.versions = get_package_versions()


def _do(parcel: _Parcel) -> Any:
    """Runs in a thread of a Dask worker, and works in a process that this thread keeps.

    Threads would share one core, and PyTorch's seed.
    """
    work = _check_parcel(parcel)
    multiprocessing.current_process().daemon = False  # Or it may not start a process.
    thread_state = vars(_this_thread)
    parts = [*work.domains.values(), getattr(work, "sampler", None)]
    digests = {part.identity.digest for part in parts if part} - {""}
    if digests != thread_state.get("digests", digests) and "workers" in thread_state:
        thread_state.pop("workers").close()  # Its process has imported the user's earlier code.
    thread_state["digests"] = digests
    workers = thread_state.setdefault("workers", Workers(1))
    for _ in range(MAX_ATTEMPTS):
        outcome = _wait_for_outcome(workers, work)
        if not isinstance(outcome, BrokenProcessPool):
            break
    if isinstance(outcome, BaseException):
        raise outcome
    return pack_outcome(outcome)


def _check_parcel(parcel: _Parcel) -> Work:
    """Return its work, unless this machine would compute something else."""
    for name, version in get_package_versions().items():
        expected = parcel.versions.get(name, version)
        # A local suffix, as in 2.13.0+cpu, names a build of the same release.
        if version.partition("+")[0] != expected.partition("+")[0]:
            raise RuntimeError(f"The worker has {name} {version}, and you have {expected}.")
    work = dataclasses.replace(parcel.work)  # Without the key that the sender has cached.
    if work.key != parcel.key or not all(
        behaves_as(work.domains[name], expected) for name, expected in parcel.fingerprints.items()
    ):
        raise RuntimeError("The worker's drlib or MuJoCo differs from yours. Install the same.")
    return work


def _wait_for_outcome(workers: Workers, work: Work) -> Outcome | BaseException:
    workers.submit(work, None)
    dask_worker = distributed.get_worker()
    while not (ended := workers.collect(timeout=1)):
        if dask_worker.state.tasks[dask_worker.get_current_task()].state == "cancelled":
            vars(_this_thread).pop("workers").close()
            raise RuntimeError("The run was cancelled.")
    return ended[0][1]

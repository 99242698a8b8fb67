"""BayRn on real hardware: it proposes and trains, and a person reports the returns."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock

from drlib import checks
from drlib.files import write_atomically
from drlib.identity import pin_without_digests, reload
from drlib.learning.descriptions import remove_sources
from drlib.learning.run import Run
from drlib.methods.bayrn import BayRn
from drlib.randomization.distributions import Distribution
from drlib.runs.parallel import run_all
from drlib.runs.store import Folder, Store

FORMAT = 1


class Trial(NamedTuple):
    """A policy that waits to be tried."""

    number: int
    randomize: dict[str, Distribution]
    onnx: Path
    sb3_zip: Path
    run: Run


class SearchOver(RuntimeError):
    """The search has used its trials, or reached `success`."""


class Logbook:
    """The folder of one search. All its state is there, so any process can carry on."""

    def __init__(self, folder: Folder) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._file = self.folder / "logbook.json"

    def ask(self, search: BayRn, **options: Any) -> Trial:
        """The first trial that has no result yet. `options` are those of `run_all`."""
        search = self._check_search(search)
        return self._prepare(search, self._waiting(search)[:1], options)[0]

    def ask_all(self, search: BayRn, **options: Any) -> list[Trial]:
        """Every trial that can be run now: the initial ones, then `proposals` at a time."""
        search = self._check_search(search)
        return self._prepare(search, self._waiting(search), options)

    def tell(
        self,
        number: int,
        returns: float | Iterable[float] | None = None,
        *,
        failed: bool = False,
        correct: bool = False,
    ) -> None:
        """Report the returns of a trial's episodes, or that its policy `failed` to give any.

        A failure counts as the worst return of the search. To replace a result, say `correct=True`.
        """
        if failed == (returns is not None):
            raise ValueError("Give a trial's returns, or failed=True, and not both.")
        if isinstance(returns, Mapping | set | bytes | pd.DataFrame):
            raise ValueError(
                f"returns must be a number or a list of numbers, not a {type(returns).__name__}."
                " Give the episodes' returns alone, as in list(returns.values())."
            )
        listed = (
            returns if isinstance(returns, Iterable) and not isinstance(returns, str) else [returns]
        )
        result = "failed" if failed else [checks.number("A return", value) for value in listed]
        if not result:
            raise ValueError("returns is empty. If the trial gave none, say failed=True.")
        self._read()  # The lock would make a mistyped folder.
        with self._lock():
            book = self._read()
            number = checks.count("The trial's number", number, 0, len(book["trials"]) - 1)
            trial = book["trials"][number]
            if not trial["exported"]:
                raise ValueError(f"Trial {number} has not been asked for yet.")
            if trial["result"] not in (None, result):
                if not correct:
                    raise ValueError(
                        f"Trial {number} already has the result {trial['result']}."
                        " To replace it, add correct=True."
                    )
                trial["replaced"].append(trial["result"])
            trial["result"] = result
            self._write(book)

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each trial: its status, its settings, and its episodes' mean return."""
        rows = []
        for trial in self._read()["trials"]:
            result = trial["result"]
            told = isinstance(result, list)
            status = "told" if told else result or ("waiting" if trial["exported"] else "planned")
            scores = {"episodes": len(result), "return": fmean(result)} if told else {}
            rows.append(
                {"status": status, **trial["point"], "episodes": 0, "return": np.nan} | scores
            )
        return pd.DataFrame(rows).rename_axis("trial")

    def recommend(self, search: BayRn) -> dict[str, Distribution]:
        """The randomization from which the GP expects the highest return, given the results."""
        trials = [trial for trial in self._read(search)["trials"] if trial["result"]]
        if not (returns := _returns(trials)):
            raise ValueError("No trial has a return yet.")
        point = search.posterior_maximum([trial["point"] for trial in trials], returns)
        return dict(search.trial(0, point).randomize)

    def _check_search(self, search: BayRn) -> BayRn:
        """Return the search, unless its task or sampler has been edited since the first trial."""
        if not isinstance(search, BayRn):
            raise TypeError(f"A logbook needs a drlib.BayRn, not {search!r}.")
        search = reload(search)
        if not self._file.exists():
            return search
        book = self._read(search)
        if not book.get("has_source_digests"):  # Then neither do the keys of its runs.
            search = pin_without_digests(search)
        if book["search"] != search.settings:
            raise self._make_edit_error("the code or the model file of its task or sampler differs")
        for entry in book["trials"][:1]:
            first = search.trial(0, entry["point"])
            is_stored = (self.folder / "runs" / f"{first.key}.json").exists()
            if is_stored and not Store(self.folder).find_run(first):
                raise self._make_edit_error("its task now behaves differently")
        return search

    def _make_edit_error(self, cause: str) -> ValueError:
        return ValueError(
            f"The search in {self.folder} cannot continue: {cause}. New policies would not be"
            " comparable with its results. Undo the edit, or start a logbook in a new folder."
        )

    def _waiting(self, search: BayRn) -> list[int]:
        """The trials without a result. If there are none, new ones are entered first."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._lock():
            new: dict[str, Any] = {"format": FORMAT, "has_source_digests": True}
            new |= {"search": search.settings, "trials": []}
            book = self._read(search) if self._file.exists() else new
            trials = book["trials"]
            told = [trial for trial in trials if trial["result"]]
            returns = _returns(told)
            if search.is_over(returns or [-np.inf] * len(told)):
                raise SearchOver(
                    f"The search is over after {len(told)} trials. See `trials` and `recommend`,"
                    " or raise the search's trials or success."
                )
            if len(told) == len(trials):
                if returns:
                    points = search.propose([trial["point"] for trial in trials], returns)
                else:  # Nothing to fit yet.
                    count = max(search.initial_trials, len(trials) + search.proposals)
                    points = search.random_points(count)[len(trials) :]
                blank: dict[str, Any] = {"exported": False, "result": None}
                if returns and search.warm_steps:
                    ranks = zip(
                        (trial["result"] != "failed" for trial in trials), returns, strict=True
                    )
                    blank["parent"] = max(enumerate(ranks), key=lambda pair: pair[1])[0]
                trials += [{"point": point, **blank, "replaced": []} for point in points]
                self._write(book)
        within_budget = trials[: search.budget]
        return [number for number, trial in enumerate(within_budget) if not trial["result"]]

    def _prepare(self, search: BayRn, numbers: list[int], options: dict[str, Any]) -> list[Trial]:
        trials, entries = [], self._read()["trials"]
        for number, run in zip(numbers, self._train(search, numbers, options), strict=True):
            onnx, sb3_zip = (self.folder / f"policies/trial_{number}.{s}" for s in ("onnx", "zip"))
            for path in (onnx, sb3_zip):
                # An exported policy may be on the robot already.
                if not (path.exists() and entries[number]["exported"]):
                    run.save(path)
            trials.append(Trial(number, dict(run.experiment.randomize), onnx, sb3_zip, run))
        digests = {trial.number: trial.run.require_policy().digest for trial in trials}
        with self._lock():
            book = self._read()
            for number in numbers:
                book["trials"][number] |= {"exported": True, "policy_digest": digests[number]}
            self._write(book)
        return trials

    def _train(self, search: BayRn, numbers: list[int], options: dict[str, Any]) -> list[Run]:
        entries, experiments = self._read()["trials"], []
        for number in numbers:
            entry = entries[number]
            parent = (
                self._train(search, [entry["parent"]], options)[0] if "parent" in entry else None
            )
            trial = search.trial(number, entry["point"], parent)
            experiments.append(dataclasses.replace(trial, keep_policy=True))
        runs = run_all(experiments, self.folder, **options)
        for number, run in zip(numbers, runs, strict=True):
            policy, entry = run.require_policy(), entries[number]
            # An entry without a digest was exported from a run that was stored without one.
            is_same = entry.get("policy_digest") == policy.digest or policy.is_identified_by_key
            if entry["exported"] and not is_same:
                raise ValueError(
                    f"The run of trial {number} was missing, and training it again gave other"
                    f" weights than its exported policy has. Restore {self.folder / 'runs'}."
                )
        return runs

    def _read(self, search: BayRn | None = None) -> dict[str, Any]:
        try:
            book = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            raise FileNotFoundError(f"{self.folder} holds no search. `ask` starts one.") from None
        except ValueError as error:
            raise ValueError(f"{self._file} is damaged: {error}. Mend or restore it.") from None
        if book["format"] > FORMAT:
            raise ValueError(f"{self._file} is from a newer drlib. Upgrade drlib.")
        kept = remove_sources(book["search"])
        given = remove_sources(search.settings) if search else kept
        if differing := [name for name in kept | given if kept.get(name) != given.get(name)]:
            raise ValueError(
                f"{self.folder} holds another search. Its {differing[0]} is"
                f" {kept.get(differing[0], 'the default')},"
                f" not {given.get(differing[0], 'the default')}."
            )
        return book

    def _write(self, book: dict[str, Any]) -> None:
        write_atomically(self._file, json.dumps(book, indent=1).encode())

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "logbook.lock")


def _returns(trials: list[dict[str, Any]]) -> list[float]:
    """For trials that have results: one each, or none if all have failed."""
    means = [None if trial["result"] == "failed" else fmean(trial["result"]) for trial in trials]
    measured = [mean for mean in means if mean is not None]
    return [min(measured) if mean is None else mean for mean in means] if measured else []

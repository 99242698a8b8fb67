"""BayRn: Bayesian optimization of the randomization, by its return on the target."""

import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from drlib import checks, limits
from drlib.learning.descriptions import describe
from drlib.learning.experiment import Experiment, key_of
from drlib.learning.parent import UNKNOWN, Parent
from drlib.learning.run import Run
from drlib.randomization.families import Family, Range
from drlib.runs.parallel import Rounds
from drlib.runs.store import Store
from drlib.seeding import Stream, generator

if TYPE_CHECKING:
    from drlib.methods.surrogate import Surrogate

Point = dict[str, float]
"""A value for each of a search's `ranges`."""

MAX_TRIALS = 10_000
"""Trial t of the search with seed s trains with seed (s + 1) * MAX_TRIALS + t."""
WINNERS = ("best trial", "posterior maximum")


@dataclass(frozen=True)
class BayRnResult:
    """A finished search."""

    trials: pd.DataFrame
    """A row for each: trial, phase, the searched settings, return, std (over episodes), run."""
    runs: list[Run] = field(repr=False)
    search: BayRn = field(repr=False)
    retrained: dict[str, list[Run]] = field(repr=False)
    """With `retrain_seeds`: fresh runs at the `best trial` and at the `posterior maximum`."""
    gp_seconds: float = field(repr=False)
    """The CPU time of choosing the points, as far as the journal has it."""

    @property
    def best(self) -> Run:
        """The trial with the highest return. That return flatters it: see `retrained`."""
        return self.runs[int(self.trials["return"].argmax())]

    @property
    def target_steps(self) -> int:
        """The steps on the target that the search has learned from."""
        scores = pd.concat(run.scores for run in self.runs)
        return int(scores.query("tested_on == 'target' and checkpoint == 'best'")["length"].sum())

    @property
    def cpu_seconds(self) -> float:
        """What the search has cost, without the runs in `retrained`."""
        return self.gp_seconds + sum(run.record["cpu_seconds"] for run in self.runs)


@dataclass(frozen=True)
class BayRn:
    """Algorithm 2 of the Hopper paper. Pass it to `run_all`, or to a `Logbook`."""

    experiment: Experiment
    """What the trials share. Its seed is the search's, and `run_all` needs it to have a target."""
    space: Mapping[str, Family] = field(hash=False)
    """For each parameter, the distributions to choose from."""
    initial_trials: int = 5
    """Trials at random points."""
    trials: int = 50
    """The most trials after those."""
    acquisition: Literal["ei", "noisy_ei", "pi", "ucb"] = "ei"
    proposals: int = 1
    """Points proposed at a time, which can then train side by side."""
    success: float = math.inf
    """Stop once a trial's mean return on the target reaches this."""
    _: KW_ONLY
    retrain_seeds: int = 0
    """At the end, train the best trial's point and the posterior maximum this many times each."""
    retrain_episodes: int = 0
    """For the scores of those runs, if not as many as a trial has."""
    warm_steps: int = 0
    """If set, trainings after the initial trials continue the best policy so far for this long."""

    def __post_init__(self) -> None:
        for name, family in self.space.items():
            if not isinstance(family, Family):
                raise TypeError(
                    f"{name!r} needs drlib.Uniforms or drlib.Gaussians, not {family!r}."
                )
            if name in self.experiment.randomize:
                raise ValueError(f"{name!r} is both searched and in the experiment's randomize.")
            # Every corner must be a valid experiment, so that no proposal fails hours from now.
            for corner in itertools.product(*family.ranges.values()):
                member = family.member(**dict(zip(family.ranges, corner, strict=True)))
                dataclasses.replace(self.experiment, randomize={name: member})
        checks.choice("acquisition", self.acquisition, ["ei", "noisy_ei", "pi", "ucb"])
        retrain_seeds = checks.count("retrain_seeds", self.retrain_seeds, 0, limits.SEEDS)
        room = MAX_TRIALS - retrain_seeds
        initial_trials = checks.count("initial_trials", self.initial_trials, 1, room)
        checks.store(
            self,
            space=dict(sorted(self.space.items())),
            initial_trials=initial_trials,
            trials=checks.count("trials", self.trials, 0, room - initial_trials),
            proposals=checks.count("proposals", self.proposals, 1, limits.PROPOSALS),
            retrain_seeds=retrain_seeds,
            retrain_episodes=checks.count(
                "retrain_episodes", self.retrain_episodes, 0, limits.EPISODES
            ),
            warm_steps=checks.count("warm_steps", self.warm_steps, 0, limits.STEPS),
        )
        if self.success != math.inf:
            checks.number("success", self.success)
        if not self.ranges:
            raise ValueError("The space has no (low, high) range to search.")
        # Names can also clash with each other.
        self.trial(0, self.random_points(1)[0], UNKNOWN if self.warm_steps else None)

    @property
    def ranges(self) -> dict[str, Range]:
        """The searched settings, named `<parameter>:<setting>`."""
        return {
            f"{name}:{setting}": ends
            for name, family in self.space.items()
            for setting, ends in family.ranges.items()
        }

    @property
    def budget(self) -> int:
        """The most trials in all."""
        return self.initial_trials + self.trials

    @property
    def settings(self) -> dict[str, object]:
        """All but how it ends, so that a longer search continues a shorter one."""
        endings = ("trials", "success", "retrain_seeds", "retrain_episodes")
        return {name: value for name, value in describe(self).items() if name not in endings}

    def trial(self, number: int, point: Point, parent: Run | Parent | None = None) -> Experiment:
        """The experiment of a trial at a point, which may continue an earlier one."""
        chosen = {
            name: family.member(**{s: point[f"{name}:{s}"] for s in family.ranges})
            for name, family in self.space.items()
        }
        return dataclasses.replace(
            self.experiment,
            randomize={**self.experiment.randomize, **chosen},
            seed=(self.experiment.seed + 1) * MAX_TRIALS + number,
            steps=self.warm_steps if parent else self.experiment.steps,
            parent=parent or self.experiment.parent,
            keep_policy=self.experiment.keep_policy or bool(self.warm_steps),
        )

    def is_over(self, returns: Sequence[float]) -> bool:
        """Whether the search ends after trials with these returns."""
        return len(returns) >= self.budget or any(value >= self.success for value in returns)

    def random_points(self, count: int) -> list[Point]:
        """The first of the seed's random points."""
        rng = generator(self.experiment.seed, Stream.SEARCH)
        return self._from_unit_cube(rng.random((count, len(self.ranges))))

    def propose(self, points: list[Point], returns: Sequence[float]) -> list[Point]:
        """Where to look next."""
        scaled = self.surrogate(points, returns).propose(self.acquisition, self.proposals)
        return self._from_unit_cube(scaled)

    def posterior_maximum(self, points: list[Point], returns: Sequence[float]) -> Point:
        """Where the GP expects the highest return."""
        return self._from_unit_cube(self.surrogate(points, returns).propose("mean", 1))[0]

    def surrogate(self, points: list[Point], returns: Sequence[float]) -> Surrogate:
        """The GP after these trials, over `ranges` scaled to the unit cube."""
        from drlib.methods.surrogate import Surrogate  # A finished search needs no BoTorch.

        low, high = np.array(list(self.ranges.values())).T
        scaled = (pd.DataFrame(points)[list(self.ranges)].to_numpy() - low) / (high - low)
        seed = int(generator(self.experiment.seed, Stream.SEARCH, len(points)).integers(2**31))
        return Surrogate(scaled, np.array(returns), seed)

    def planned(self, store: Store) -> list[Experiment]:
        if "target" not in self.experiment.domains or not self.experiment.episodes:
            raise ValueError("BayRn's experiment needs a target, and episodes to score in it.")
        points = self._read(store, self.settings) or self.random_points(self.initial_trials)
        winners = self._read(store, self._ending) or self.random_points(len(WINNERS))
        trials: list[Experiment] = []
        runs: list[Run | None] = []
        while len(trials) < self.budget:
            following = self._next_round(store, points, runs)
            trials += following
            runs += [store.get(trial) if self.warm_steps else None for trial in following]
        return trials + self._again(winners, runs)

    def rounds(self, store: Store) -> Rounds:
        points = self._read(store, self.settings) or self.random_points(self.initial_trials)
        runs: list[Run] = []
        returns: list[float] = []
        while not self.is_over(returns):
            if len(points) == len(runs):
                points = self._extend(
                    store, self.settings, points, partial(self.propose, points, returns)
                )
            finished = yield self._next_round(store, points, runs)
            runs += finished
            returns += [run.returns().mean() for run in finished]
        rows = [
            {"trial": n, "phase": "random" if n < self.initial_trials else "proposed"}
            | points[n]
            | {"return": returns[n], "std": run.returns().std(), "run": run.experiment.key}
            for n, run in enumerate(runs)
        ]
        retrained = yield from self._retrain(store, points[: len(runs)], runs)
        entries = self._journal(store, self.settings)[: len(runs)]
        entries += self._journal(store, self._ending) if retrained else []
        seconds = sum(entry.get("cpu_seconds", 0.0) for entry in entries)
        return BayRnResult(pd.DataFrame(rows), runs, self, retrained, seconds)

    def _retrain(
        self, store: Store, points: list[Point], trials: list[Run]
    ) -> Generator[list[Experiment], list[Run], dict[str, list[Run]]]:
        if not self.retrain_seeds:
            return {}
        if not (winners := self._read(store, self._ending)):
            returns = [run.returns().mean() for run in trials]
            best = [points[int(np.argmax(returns))]]
            winners = self._extend(
                store, self._ending, best, lambda: [self.posterior_maximum(points, returns)]
            )
        runs = yield self._again(winners, trials)
        halves = runs[: self.retrain_seeds], runs[self.retrain_seeds :]
        return dict(zip(WINNERS, halves, strict=True))

    def _again(self, winners: list[Point], trials: Sequence[Run | None]) -> list[Experiment]:
        """On seeds that no trial has."""
        parent, episodes = self._parent(trials), self.retrain_episodes or self.experiment.episodes
        return [
            dataclasses.replace(self.trial(MAX_TRIALS - 1 - n, point, parent), episodes=episodes)
            for point in winners
            for n in range(self.retrain_seeds)
        ]

    def _next_round(
        self, store: Store, points: list[Point], runs: Sequence[Run | None]
    ) -> list[Experiment]:
        """The last point stands in for those that are not yet proposed."""
        size, parent = self.proposals if runs else self.initial_trials, self._parent(runs)
        numbers = range(len(runs), min(len(runs) + size, self.budget))
        trials = [self.trial(n, points[min(n, len(points) - 1)], parent) for n in numbers]
        if self.experiment.keep_policy or not self.warm_steps:
            return trials
        # Once their returns are known, only the next parent needs its weights.
        stored = [store.get(dataclasses.replace(trial, keep_policy=False)) for trial in trials]
        best = self._parent([*runs, *stored])
        return [
            dataclasses.replace(trial, keep_policy=best is UNKNOWN or run is best)
            for trial, run in zip(trials, stored, strict=True)
        ]

    def _parent(self, trials: Sequence[Run | None]) -> Run | Parent | None:
        """What follows these trials starts from. None stands for one that is not yet trained."""
        if not (self.warm_steps and trials):
            return None
        runs = [run for run in trials if run]
        return max(runs, key=lambda run: run.returns().mean()) if all(trials) else UNKNOWN

    @property
    def _ending(self) -> dict[str, object]:
        """Names the journal of the winners, which depend on where the search stops."""
        return {
            "winners of": describe(dataclasses.replace(self, retrain_seeds=0, retrain_episodes=0))
        }

    def _journal(self, store: Store, name: dict[str, object]) -> list[dict[str, Any]]:
        return store.read_journal(key_of(name), self.experiment.domains)

    def _read(self, store: Store, name: dict[str, object]) -> list[Point]:
        return [trial["point"] for trial in self._journal(store, name)]

    def _extend(
        self,
        store: Store,
        name: dict[str, object],
        points: list[Point],
        choose: Callable[[], list[Point]],
    ) -> list[Point]:
        """Another processor would choose slightly different points, and miss the stored runs."""
        started = time.process_time()
        trials: list[dict[str, Any]] = [{"point": point} for point in points + choose()]
        trials[len(points)]["cpu_seconds"] = round(time.process_time() - started, 2)
        if name == self.settings and not self.warm_steps:
            for number, trial in enumerate(trials):
                trial["run"] = self.trial(number, trial["point"]).key
        known = self._journal(store, name)
        trials[: len(known)] = known
        journal = store.extend_journal(key_of(name), self.experiment.domains, name, trials)
        return [trial["point"] for trial in journal]

    def _from_unit_cube(self, scaled: np.ndarray) -> list[Point]:
        low, high = np.array(list(self.ranges.values())).T
        rows = (low + scaled * (high - low)).tolist()
        return [dict(zip(self.ranges, row, strict=True)) for row in rows]

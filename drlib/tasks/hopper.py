"""The Hopper of Borella, Udrea and Zulian: Gym's robot as MuJoCo 2.1 simulated it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

import mujoco
import numpy as np
from gymnasium.spaces import Box

from drlib.engines.mujoco_engine import MujocoEngine
from drlib.randomization.distributions import Distribution
from drlib.tasks.task import Robots, Task

SUBSTEPS = 4
RESET_NOISE = 0.005
CONTROL_COST = 1e-3
DENSITY = 1000.0

# A healthy observation lies strictly between these: height, torso angle, then everything else.
_HEALTHY_LOW = np.array([0.7, -0.2] + [-100.0] * 9)
_HEALTHY_HIGH = np.array([np.inf, 0.2] + [100.0] * 9)


@dataclass(frozen=True)
class Hopper(Task):
    """Hop forward for 4 s without falling. With no `changes`, this is the paper's target."""

    horizon = 500
    control_period = 0.008

    def load_model(self) -> mujoco.MjModel:
        spec = mujoco.MjSpec.from_file(str(files("gymnasium") / "envs/mujoco/assets/hopper.xml"))
        for geom in spec.geoms:
            geom.margin = 0.0005  # MuJoCo now adds two geoms' margins; it used to take the larger.
        _list_contacts(spec)
        model = spec.compile()
        for body in range(1, model.nbody):
            # MuJoCo used to weigh a capsule as a cylinder, longer by one radius.
            radius, half_length = model.geom_size[model.body_geomadr[body], :2]
            length = 2 * half_length + radius
            mass = DENSITY * np.pi * radius**2 * length
            across = mass * (3 * radius**2 + length**2) / 12
            model.body_mass[body] = mass
            model.body_inertia[body] = across, across, mass * radius**2 / 2
        # Both cost time on so small a model, and without the second a step depends on qpos and
        # qvel alone.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART
        return model

    def spaces(self) -> tuple[Box, Box]:
        return Box(-np.inf, np.inf, (11,), np.float64), Box(-1.0, 1.0, (3,), np.float32)

    def robots(
        self, size: int, rng: np.random.Generator, randomize: Mapping[str, Distribution] | None
    ) -> Robots:
        return _Hoppers(self, MujocoEngine(self.model(), size), rng, randomize)


def _list_contacts(spec: mujoco.MjSpec) -> None:
    """Name the seven pairs that can touch. The contacts are the same, without a search for them."""
    for one, other in itertools.combinations(spec.geoms, 2):
        if one.name == "floor" or other.parent.parent != one.parent:
            spec.add_pair(
                geomname1=one.name,
                geomname2=other.name,
                condim=max(one.condim, other.condim),
                friction=np.maximum(one.friction, other.friction)[[0, 0, 1, 2, 2]],
                margin=one.margin + other.margin,
                solref=one.solref,
                solimp=one.solimp,
            )
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0


class _Hoppers(Robots):
    def begin_episodes(self, ids: np.ndarray) -> None:
        noise = self.rng.uniform(-RESET_NOISE, RESET_NOISE, (2, len(ids), 6))
        self.engine.qpos[ids] += noise[0]
        self.engine.qvel[ids] += noise[1]

    def advance(
        self, actions: np.ndarray, ids: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        engine = self.engine
        engine.ctrl[:] = actions
        start = engine.qpos[:, 0].copy()
        diverged = engine.step(SUBSTEPS, ids)
        speed = (engine.qpos[:, 0] - start) / self.task.control_period
        return speed + 1.0 - CONTROL_COST * np.vecdot(engine.ctrl, engine.ctrl), diverged

    def fallen(self, observations: np.ndarray) -> np.ndarray:
        unhealthy = (observations <= _HEALTHY_LOW) | (observations >= _HEALTHY_HIGH)
        return np.logical_or.reduce(unhealthy, axis=1)

    def observe(self) -> np.ndarray:
        return np.concatenate((self.engine.qpos[:, 1:], self.engine.qvel), axis=1)

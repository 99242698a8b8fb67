"""Walking at a commanded velocity, with the observations and actions of Unitree's legged_gym."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal

import mujoco
import numpy as np
from gymnasium.spaces import Box

from drlib import checks
from drlib.engines.mujoco_engine import MujocoEngine
from drlib.engines.physx_engine import FIELDS, PhysxEngine
from drlib.engines.physx_model import list_changed_settings
from drlib.engines.physx_support import check_supported
from drlib.engines.protocol import Engine
from drlib.randomization.distributions import Distribution
from drlib.randomization.quantities import Parameter
from drlib.sources import SourceReader
from drlib.tasks.legged_robots import CONTROL_PERIOD, ROBOTS, LeggedRobot
from drlib.tasks.own_robot import Robot
from drlib.tasks.scene import add_scene, add_servo
from drlib.tasks.task import Mirror, Robots, Task
from drlib.tasks.walkers import ACTION_LIMIT, ACTION_SCALE, PARTS, Scale, Walkers

Part = str | tuple[str, Scale]

MAX_TERRAIN, MAX_TERRAIN_SPEED = 0.3, 2.0
"""In m and m/s."""

_ENGINES: dict[str, Callable[[mujoco.MjModel, int], Engine]] = {
    "physx": PhysxEngine,
    "mujoco": MujocoEngine,
}


@dataclass(frozen=True)
class Walking(Task):
    """Follow velocity commands for 20 s. Actions are offsets of joint targets."""

    _: KW_ONLY
    robot: Literal["Go2", "H1_2"] | Robot
    engine: Literal["physx", "mujoco"] = "physx"
    parameters: Literal["trained", "unitree"] = "trained"
    """Those of training in Isaac Gym, or those of Unitree's own MuJoCo model."""
    command: tuple[float, float, float] | None = None
    """Forward and leftward speed in m/s, and yaw rate in rad/s. By default, drawn every 10 s."""
    joints: Sequence[str] | None = None
    """The order of joints in observations and actions, if not the robot's default."""
    layout: Sequence[Part] | None = None
    """The parts of an observation, if not the default: each a name, or a name and its scale."""
    terrain: float = 0.0
    """The height of the ground's highest bumps above its lowest, in m."""

    horizon = 1000
    control_period = CONTROL_PERIOD

    def __post_init__(self) -> None:
        if not isinstance(self.robot, Robot):
            checks.choice("robot, if not a drlib.Robot,", self.robot, ROBOTS)
        checks.choice("engine", self.engine, _ENGINES)
        checks.choice("parameters", self.parameters, ["trained", "unitree"])
        if self.parameters == "unitree" and not self.body.as_deployed:
            raise ValueError("Only Go2 and H1_2 have Unitree's parameters.")
        if (self.engine, self.parameters) == ("physx", "unitree"):
            raise ValueError("Unitree's MuJoCo parameters need engine='mujoco'.")
        if self.command is not None:
            if np.shape(self.command) != (3,):
                raise ValueError(f"command is (forward, left, yaw rate), not {self.command!r}.")
            checks.store(self, command=tuple(checks.number("command", x) for x in self.command))
        checks.store(self, terrain=checks.number("terrain", self.terrain, 0, MAX_TERRAIN))
        if self.terrain and self.command and np.hypot(*self.command[:2]) > MAX_TERRAIN_SPEED:
            raise ValueError(f"Over {MAX_TERRAIN_SPEED:g} m/s, a robot would run off the terrain.")
        if self.joints is not None:
            for joint in self.joints:
                checks.choice("A joint", joint, self.body.servos)
            if sorted(self.joints) != sorted(self.body.servos):
                raise ValueError(f"joints must name each of the {len(self.body.servos)} once.")
            checks.store(self, joints=tuple(self.joints))
        if self.layout is not None:
            checks.store(self, layout=_checked_layout(self.layout))
        super().__post_init__()
        if self.engine == "physx" and (self.changes or isinstance(self.robot, Robot)):
            check_supported(self.model())

    @property
    def body(self) -> LeggedRobot:
        """The robot's description."""
        return self.robot.body if isinstance(self.robot, Robot) else ROBOTS[self.robot]

    def load_model(self) -> mujoco.MjModel:
        spec = self.body.load()
        if self.engine == "physx":
            spec.option.timestep = self.body.physx_timestep or spec.option.timestep
        for geom in spec.worldbody.first_body().find_all("geom"):
            geom.conaffinity = 0  # The robot touches the floor and not itself.
        add_scene(spec, self.terrain)
        for joint in self.joints or self.body.servos:
            servo = self.body.servos[joint]
            add_servo(spec, joint, servo.stiffness, servo.damping)
        # Only under Euler is a position servo the explicit, clipped PD that legged_gym computes.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER
        if self.parameters == "unitree" and self.body.as_deployed:
            self.body.as_deployed(spec)
        return spec.compile()

    def describe_sources(self, reader: SourceReader) -> list[Any]:
        """A fingerprint is taken in MuJoCo, so what only PhysX uses goes into the key."""
        sources = super().describe_sources(reader)
        if self.engine != "physx":
            return sources
        # An imported robot's timestep follows from its model and gains, which are in the key.
        timestep = None if isinstance(self.robot, Robot) else self.body.physx_timestep
        return sources + list_changed_settings() + ([timestep] if timestep else [])

    def get_conventions(self) -> dict[str, Any]:
        layout = _checked_layout(self.layout or self.body.layout)
        return {
            "joints": list(self.joints or self.body.servos),
            "layout": [[name, np.asarray(scale).tolist()] for name, scale in layout],
        }

    def varies(self, parameter: Parameter) -> bool:
        return self.engine == "mujoco" or all(term.field in FIELDS for term in parameter.terms)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        return self._rest + ACTION_SCALE * actions

    @cached_property
    def _rest(self) -> np.ndarray:
        return np.array([self.body.servos[name].rest for name in self.joints or self.body.servos])

    def spaces(self) -> tuple[Box, Box]:
        joints, layout = len(self.body.servos), _checked_layout(self.layout or self.body.layout)
        width = sum(len(PARTS[name].mirrored) or joints for name, _ in layout)
        return (
            Box(-np.inf, np.inf, (width,), np.float64),
            Box(-ACTION_LIMIT, ACTION_LIMIT, (joints,), np.float32),
        )

    def robots(
        self, size: int, rng: np.random.Generator, randomize: Mapping[str, Distribution] | None
    ) -> Robots:
        engine = _ENGINES[self.engine](self.model(), size)
        layout = _checked_layout(self.layout or self.body.layout)
        return Walkers(self, engine, rng, randomize, self.body, layout, self.command)

    def practice(self) -> tuple[float, ...]:
        body = self.body
        coaching = (number for _, pair in sorted(body.coaching.items()) for number in pair)
        return body.practice_steps, body.ramp_steps, *coaching

    def mirrors(self) -> tuple[Mirror, Mirror]:
        if isinstance(self.robot, Robot):
            return super().mirrors()
        model, names = self.model(), list(self.joints or self.body.servos)
        legs = np.reshape(list(self.body.servos), (len(self.body.feet) // 2, 2, -1))
        opposite = dict(zip(legs.ravel(), legs[:, ::-1].ravel(), strict=True))
        joints = Mirror(
            np.array([names.index(opposite[name]) for name in names]),
            np.array([1 if abs(model.joint(name).axis[1]) > 0.5 else -1 for name in names]),
        )
        order: list[int] = []
        signs: list[int] = []
        for name, _ in _checked_layout(self.layout or self.body.layout):
            flips = PARTS[name].mirrored
            order += list(len(order) + (np.arange(len(flips)) if flips else joints.order))
            signs += list(flips or joints.signs)
        return Mirror(np.array(order), np.array(signs)), joints

    def in_mujoco(self) -> Task:
        return dataclasses.replace(self, engine="mujoco")


def _checked_layout(layout: Sequence[Part]) -> tuple[tuple[str, Scale], ...]:
    if not isinstance(layout, list | tuple) or not layout:
        raise TypeError(f"layout must list the parts of an observation, not {layout!r}.")
    parts: list[tuple[str, Scale]] = []
    for part in layout:
        name = part if isinstance(part, str) else part[0]
        checks.choice("A part of the layout", name, PARTS)
        scale = PARTS[name].scale if isinstance(part, str) else part[1]
        scales = tuple(checks.number(f"The scale of {name}", x) for x in np.ravel(scale).tolist())
        if len(scales) != 1 and len(scales) != len(PARTS[name].mirrored):
            raise ValueError(f"The scale of {name} must be one number, or one for each axis.")
        parts.append((name, scales if len(scales) > 1 else scales[0]))
    return tuple(parts)

"""The kinds of parameter: where a model has them, and how a value is written into it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

import mujoco
import numpy as np

from drlib.randomization.actuators import (
    find_driven_joints,
    get_enabled_actuators,
    make_strength_terms,
)
from drlib.randomization.friction import FrictionPlanner
from drlib.randomization.terms import Term, make_scaling_terms

MIN_MASS = 0.1
"""The Hopper paper's floor in kg. Bodies under 1 kg go down to a tenth of their mass."""

FRICTION_CONFLICT = (
    "MuJoCo mixes a contact's friction from its two geoms, and no values for them give this draw"
    " while the other ground contacts keep theirs. Give those contacts a <pair> each in the MJCF"
)

_Joint = mujoco.mjtJoint


class Parameter(ABC):
    """One number of a model. Subclasses `read` the model for the attributes below."""

    owner: ClassVar[str]
    """What has this quantity. The last word is the kind of element in the model."""
    unit: str
    purpose = ""
    """Completes "must be at least <minimum> <unit>" in an error."""
    nominal = 0.0
    minimum, maximum = 0.0, math.inf
    """Draws are truncated at the minimum. A distribution that passes the maximum is refused."""
    terms: Sequence[Term] = ()
    """With none, it is no part of the model: see `Disturbances`."""
    in_patterns = True
    is_of_free_joint = False
    refusal = ""
    """Why a value would not reach the simulation. Empty if it would."""

    def __init__(self, name: str, model: mujoco.MjModel, index: int) -> None:
        self.name, self.index = name, index
        self.read(model)

    @property
    def scale(self) -> float:
        """What a relative value of 1 means."""
        return self.nominal

    @classmethod
    @abstractmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        """The ids of the elements that have this quantity."""

    def read(self, model: mujoco.MjModel) -> None:  # noqa: B027 (some need nothing)
        """Take what it needs from the nominal model."""

    def check_flags(self, model: mujoco.MjModel, *flags: str) -> None:
        """Set `refusal` if the model disables one of these `<option><flag>` attributes."""
        for flag in flags:
            if model.opt.disableflags & getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}"):
                self.refusal = f'the model has <flag {flag}="disable">. Enable that flag'


class _OfBody(Parameter):
    owner = "body"

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        moves = model.body_dofnum[model.body_weldid] > 0
        return np.flatnonzero(moves & (model.body_mass > 0))


class Mass(_OfBody):
    """A body's mass. Its inertia scales with it."""

    unit, purpose = "kg", " to leave a positive mass"

    def read(self, model: mujoco.MjModel) -> None:
        self.nominal = float(model.body_mass[self.index])
        self.minimum = min(MIN_MASS, self.nominal / 10)
        fields = ["body_mass", "body_inertia"]
        self.terms = make_scaling_terms(model, fields, self.index, self.nominal)


class AddedMass(_OfBody):
    """A point mass, possibly negative, at a body's centre of mass. Inertia stays as it is."""

    unit, purpose = Mass.unit, Mass.purpose

    @property
    def scale(self) -> float:
        return self.terms[0].offset

    def read(self, model: mujoco.MjModel) -> None:
        mass = float(model.body_mass[self.index])
        self.minimum = min(MIN_MASS, mass / 10) - mass
        self.terms = [Term("body_mass", (self.index,), offset=mass)]


class CentreOfMass(_OfBody):
    """A shift of a body's centre of mass along one of its own axes. Its shapes stay."""

    owner, unit, minimum = "non-simple body", "m", -math.inf

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        # MuJoCo compiles a simple body without the terms that a shift would need.
        return [body for body in Mass.owners(model) if not model.body_simple[body]]

    def read(self, model: mujoco.MjModel) -> None:
        entry = self.index, "xyz".index(self.name[-1])
        self.terms = [Term("body_ipos", entry, offset=model.body_ipos[entry])]


class Friction(Parameter):
    """The sliding friction between the ground and a geom, or the whole robot."""

    owner, unit, purpose = "frictional geom", "", "to be a friction"

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        return FrictionPlanner(model).list_geoms()

    def read(self, model: mujoco.MjModel) -> None:
        planner = FrictionPlanner(model)
        self.in_patterns = self.index not in planner.grounds
        self.nominal = planner.get_nominal(self.index)
        plan = planner.make_plan([self.index])
        self.terms = [term for _, term in plan or ()]
        if plan is None:
            self.refusal = FRICTION_CONFLICT
        if model.opt.enableflags & mujoco.mjtEnableBit.mjENBL_OVERRIDE:
            self.refusal = "the model's <flag override> replaces it with o_friction"
        self.check_flags(model, "contact", "constraint")


class _OfJoint(Parameter):
    owner = "joint"
    field: ClassVar[str]
    flags: ClassVar[tuple[str, ...]] = ()
    """Those of `<option><flag>` that switch the quantity off."""

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        # A free joint has these only by inheritance from a default, which a change can undo.
        has_value = getattr(model, cls.field)[model.jnt_dofadr] != 0
        return np.flatnonzero((model.jnt_type != _Joint.mjJNT_FREE) | has_value)

    def read(self, model: mujoco.MjModel) -> None:
        dofs = np.flatnonzero(model.dof_jntid == self.index).tolist()
        self.nominal = float(getattr(model, self.field)[dofs[0]])
        self.terms = [Term(self.field, (dof,)) for dof in dofs]
        # A planar robot moves through the world on joints that are no part of its mechanism.
        is_root = model.body_parentid[model.jnt_bodyid[self.index]] == 0
        self.is_of_free_joint = model.jnt_type[self.index] == _Joint.mjJNT_FREE
        self.in_patterns = not is_root or self.index in MotorStrength.owners(model)
        self.check_flags(model, *self.flags)


class Damping(_OfJoint):
    unit, field, flags = "N·m·s/rad", "dof_damping", ("damper",)


class Armature(_OfJoint):
    unit, field = "kg·m²", "dof_armature"


class FrictionLoss(_OfJoint):
    unit, field, flags = "N·m", "dof_frictionloss", ("frictionloss", "constraint")


class MotorStrength(Parameter):
    """A factor on the force of a joint's motors, and on its limits."""

    owner, unit, nominal = "driven joint", "times", 1.0
    fields = ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "jnt_actfrcrange")
    """Those that it writes for motors and position servos."""

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        joints = find_driven_joints(model)[0][get_enabled_actuators(model)]
        return sorted(set(joints) - {-1})

    def read(self, model: mujoco.MjModel) -> None:
        terms = make_scaling_terms(model, ["jnt_actfrcrange"], self.index)
        drives_joint = (find_driven_joints(model)[0] == self.index) & get_enabled_actuators(model)
        for actuator in np.flatnonzero(drives_joint).tolist():
            actuator_terms = make_strength_terms(model, actuator)
            if actuator_terms is None:
                self.refusal = (
                    f"the actuator {model.actuator(actuator).name or actuator!r} has a feedforward"
                    " input, a plugin or a user gain, whose force no field of the model scales"
                )
            terms += actuator_terms or []
        self.terms = terms
        self.check_flags(model, "actuation")


class Push(Parameter):
    """The size of sideways shoves, as an instant change of the base's velocity."""

    owner, unit, purpose = "base body", "m/s", " to be a speed"

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        bases = [body for body in range(1, model.nbody) if model.body_parentid[body] == 0]
        return [base for base in bases if _level_dofs(model, base)]

    def read(self, model: mujoco.MjModel) -> None:
        self.dofs = _level_dofs(model, self.index)


class _OfWorld(Parameter):
    owner = "world body"

    @classmethod
    def owners(cls, model: mujoco.MjModel) -> Iterable[int]:
        return [0]


class Gravity(_OfWorld):
    """Its size. The direction stays, and is downward in a model that has none."""

    unit = "m/s²"

    def read(self, model: mujoco.MjModel) -> None:
        self.nominal = float(np.linalg.norm(model.opt.gravity))
        direction = model.opt.gravity / self.nominal if self.nominal else (0, 0, -1)
        self.terms = [Term("opt.gravity", (axis,), share) for axis, share in enumerate(direction)]
        self.check_flags(model, "gravity")


class ObservationNoise(_OfWorld):
    """The standard deviation of the noise on what the policy senses."""

    unit = "observation units"


class Latency(_OfWorld):
    """How long an action takes to reach the motors."""

    unit, maximum = "s", 1.0


QUANTITIES: dict[str, type[Parameter]] = {
    "mass": Mass,
    "added_mass": AddedMass,
    "com_x": CentreOfMass,
    "com_y": CentreOfMass,
    "com_z": CentreOfMass,
    "friction": Friction,
    "damping": Damping,
    "armature": Armature,
    "friction_loss": FrictionLoss,
    "motor_strength": MotorStrength,
    "push": Push,
    "gravity": Gravity,
    "observation_noise": ObservationNoise,
    "latency": Latency,
}


def _level_dofs(model: mujoco.MjModel, body: int) -> list[int]:
    dofs = []
    for joint in np.flatnonzero(model.jnt_bodyid == body):
        kind, dof = model.jnt_type[joint], model.jnt_dofadr[joint]
        if kind == _Joint.mjJNT_FREE:
            dofs += [dof, dof + 1]
        elif kind == _Joint.mjJNT_SLIDE and model.jnt_axis[joint, 2] == 0:
            dofs.append(dof)
    return dofs

"""Moving what a user's actuators contribute into their joints, before servos replace them."""

import mujoco
import numpy as np

from drlib.randomization.actuators import find_driven_joints, get_enabled_actuators

_Gain, _Dynamics = mujoco.mjtGain, mujoco.mjtDyn
_UNLIMITED = np.array([-np.inf, np.inf])
_SERVO_GAINS = (_Gain.mjGAIN_FIXED, _Gain.mjGAIN_AFFINE, _Gain.mjGAIN_PID)
"""Under these, only a range limits the force. A DC motor's or a muscle's own curve does too."""


def fold_actuators_into_joints(spec: mujoco.MjSpec, model: mujoco.MjModel) -> list[str]:
    """Give each hinge its actuators' torque limit, armature and damping.

    Returns:
        The joints that an actuator drives, or all hinges if the model has no actuator.
    """
    joints, ratios = find_driven_joints(model)
    for actuator in np.flatnonzero(joints < 1).tolist():
        raise ValueError(
            f"actuator {_get_name(model, actuator)} must drive one hinge, since a PD controller"
            " replaces it. Remove it, or give it a joint."
        )
    is_powered = (ratios != 0) & (model.actuator_ctrlnum > 0)
    driven = []
    for joint in spec.joints[1:]:
        attached = joints == joint.id
        _add_rotor(joint, model, np.flatnonzero(attached), ratios)
        motors = attached & is_powered
        if (motors & get_enabled_actuators(model)).any():  # Disabled groups are alternatives.
            motors &= get_enabled_actuators(model)
        if motors.any() or not model.nactuator:
            driven.append(joint.name)
        if motors.any():
            _limit_torque(joint, model, np.flatnonzero(motors), ratios)
    spec.option.disableactuator = 0
    spec.option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
    return driven


def _get_name(model: mujoco.MjModel, actuator: int) -> str:
    return model.actuator(actuator).name or f"number {actuator}"


def _add_rotor(
    joint: mujoco.MjsJoint, model: mujoco.MjModel, actuators: np.ndarray, ratios: np.ndarray
) -> None:
    for actuator in actuators:
        ratio = abs(ratios[actuator])
        gear = abs(model.actuator_gear[model.actuator_outadr[actuator], 0])
        joint.armature += ratio**2 * model.actuator_armature[actuator]
        damping = np.append(model.actuator_damping[actuator], model.actuator_dampingpoly[actuator])
        # MuJoCo scales every order by the gear squared. A tendon's coefficient scales the speed.
        coefficient = ratio / gear if gear else 0.0
        joint.damping += ratio**2 * damping * coefficient ** np.arange(len(damping))


def _limit_torque(
    joint: mujoco.MjsJoint, model: mujoco.MjModel, motors: np.ndarray, ratios: np.ndarray
) -> None:
    own = model.jnt_actfrcrange[joint.id] if model.jnt_actfrclimited[joint.id] else _UNLIMITED
    by_tendon: dict[int, np.ndarray] = {}
    for motor in motors:
        is_tendon = model.actuator_trntype[motor] == mujoco.mjtTrn.mjTRN_TENDON
        tendon = model.actuator_trnid[motor, 0] if is_tendon else -1
        torques = np.sort(_compute_force_range(model, motor) * ratios[motor])
        by_tendon[tendon] = by_tendon.get(tendon, 0) + torques
        has_own_curve = _Gain(model.actuator_gaintype[motor]) not in _SERVO_GAINS
        if has_own_curve and not np.isfinite(torques.clip(*own)).all():
            raise ValueError(
                f"actuator {_get_name(model, motor)} has no constant torque limit for the PD"
                f" controller that replaces it. Give joint {joint.name} an actuatorfrcrange."
            )
    total = np.zeros(2)
    for tendon, torques in by_tendon.items():
        if tendon >= 0 and model.tendon_actfrclimited[tendon]:
            coefficient = model.wrap_prm[model.tendon_adr[tendon]]
            torques = torques.clip(*np.sort(model.tendon_actfrcrange[tendon] * coefficient))
        total += torques
    limits = total.clip(*own)
    if np.isfinite(limits).all() and (limits != own).any():
        joint.actfrcrange, joint.actfrclimited = limits, mujoco.mjtLimited.mjLIMITED_TRUE


def _compute_force_range(model: mujoco.MjModel, motor: int) -> np.ndarray:
    inputs, control = _UNLIMITED, model.actuator_ctrladr[motor]
    is_clamped = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL
    dynamics = _Dynamics(model.actuator_dyntype[motor])
    integrates = dynamics in (_Dynamics.mjDYN_INTEGRATOR, _Dynamics.mjDYN_USER)
    if model.actuator_ctrllimited[control] and is_clamped and not integrates:
        inputs = model.actuator_ctrlrange[control]
    if model.actuator_actlimited[motor]:
        inputs = inputs.clip(*model.actuator_actrange[motor])
    gain, bias = model.actuator_gainprm[motor], model.actuator_biasprm[motor]
    bias = bias * (model.actuator_biastype[motor] != mujoco.mjtBias.mjBIAS_NONE)
    is_pid = model.actuator_gaintype[motor] == _Gain.mjGAIN_PID
    forces = _UNLIMITED
    if model.actuator_gaintype[motor] == _Gain.mjGAIN_FIXED and not bias[1:].any():
        forces = np.sort(inputs * gain[0] + bias[0]) if gain[0] else np.full(2, bias[0])
    elif is_pid and model.actuator_ctrlspec[motor] == mujoco.mjtCtrlInput.mjINPUT_FF:
        forces = _UNLIMITED if bias.any() else inputs
    if model.actuator_forcelimited[motor]:
        forces = forces.clip(*model.actuator_forcerange[motor])
    return forces

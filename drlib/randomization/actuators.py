"""Which joint each actuator of a model drives, and how to scale its force."""

import mujoco
import numpy as np

from drlib.randomization.terms import Term, make_scaling_terms

_Gain, _Bias, _Transmission = mujoco.mjtGain, mujoco.mjtBias, mujoco.mjtTrn

_LINEAR_GAINS = (_Gain.mjGAIN_FIXED, _Gain.mjGAIN_AFFINE, _Gain.mjGAIN_PID, _Gain.mjGAIN_SO3)
_LINEAR_BIASES = (_Bias.mjBIAS_NONE, _Bias.mjBIAS_AFFINE, _Bias.mjBIAS_SO3)


def find_driven_joints(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """Return each actuator's joint, and the torque on it for a unit of the actuator's force.

    The joint is -1 unless the actuator acts on one joint, directly or through a fixed tendon.
    """
    joints = np.full(model.nactuator, -1)
    ratios = model.actuator_gear[model.actuator_outadr, 0]
    direct = (_Transmission.mjTRN_JOINT, _Transmission.mjTRN_JOINTINPARENT)
    for actuator, (target, reference) in enumerate(model.actuator_trnid):
        transmission = _Transmission(model.actuator_trntype[actuator])
        if transmission in direct or (transmission == _Transmission.mjTRN_SO3 and reference < 0):
            joints[actuator] = target
        elif transmission == _Transmission.mjTRN_TENDON and model.tendon_num[target] == 1:
            wrap = model.tendon_adr[target]
            joints[actuator] = model.wrap_objid[wrap]
            ratios[actuator] *= model.wrap_prm[wrap]
    return joints, ratios


def get_enabled_actuators(model: mujoco.MjModel) -> np.ndarray:
    """Return a mask of the actuators that `actuatorgroupdisable` leaves on."""
    disabled = [group for group in range(31) if model.opt.disableactuator >> group & 1]
    return ~np.isin(model.actuator_group, disabled)


def make_strength_terms(model: mujoco.MjModel, actuator: int) -> list[Term] | None:
    """Return terms that multiply the actuator's force and its limits, or None if none can."""
    gain, bias = _Gain(model.actuator_gaintype[actuator]), _Bias(model.actuator_biastype[actuator])
    has_inputs = gain in (_Gain.mjGAIN_PID, _Gain.mjGAIN_DCMOTOR)
    # A feedforward input is a force, with no gain in the model.
    if has_inputs and model.actuator_ctrlspec[actuator] & mujoco.mjtCtrlInput.mjINPUT_FF:
        return None
    if model.actuator_plugin[actuator] >= 0:
        return None

    def scale_entry(field: str, column: int, exponent: float = 1.0) -> Term:
        nominal = getattr(model, field)[actuator, column]
        return Term(field, (actuator, column), nominal, exponent=exponent)

    terms = make_scaling_terms(model, ["actuator_forcerange"], actuator)
    if model.actuator_trntype[actuator] == _Transmission.mjTRN_TENDON:
        terms += make_scaling_terms(
            model, ["tendon_actfrcrange"], model.actuator_trnid[actuator, 0]
        )
    if gain in _LINEAR_GAINS and bias in _LINEAR_BIASES:
        return terms + make_scaling_terms(model, ["actuator_gainprm", "actuator_biasprm"], actuator)
    if (gain, bias) == (_Gain.mjGAIN_MUSCLE, _Bias.mjBIAS_MUSCLE):
        # The peak force is column 2, or if that is negative, proportional to column 3.
        column = 2 if model.actuator_gainprm[actuator, 2] > 0 else 3
        return [*terms, *(scale_entry(f"actuator_{n}prm", column) for n in ("gain", "bias"))]
    if gain == _Gain.mjGAIN_DCMOTOR:
        resistance = scale_entry("actuator_gainprm", 0, exponent=-1)
        controller_gains = [scale_entry("actuator_gainprm", column) for column in (4, 5, 6)]
        return [*terms, resistance, *controller_gains, scale_entry("actuator_dynprm", 1)]
    return None

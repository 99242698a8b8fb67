"""Which MuJoCo models the PhysX engine accepts.

It accepts by list: an attribute that is named nowhere here must have MuJoCo's default value, so one
that a later MuJoCo adds is refused too.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import mujoco
import numpy as np

from drlib.engines.terrain import Terrain
from drlib.randomization.contacts import list_contacts, solid_geoms

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint
_SHAPES = (
    _Geom.mjGEOM_SPHERE,
    _Geom.mjGEOM_CAPSULE,
    _Geom.mjGEOM_CYLINDER,
    _Geom.mjGEOM_BOX,
    _Geom.mjGEOM_MESH,
)
MAX_MARGIN = 0.01
"""In m, for each geom. MuJoCo's contacts act at that distance, and PhysX's at the surface."""

# By prefix of the `MjModel` field: those that the engine simulates or checks below.
_SIMULATED = {
    "opt": "timestep gravity fricmix disableflags enableflags",
    "body": "pos quat ipos iquat mass inertia parentid jntnum",
    "jnt": "type pos axis limited range actfrclimited actfrcrange",
    "dof": "damping armature frictionloss",
    "geom": "type size pos quat friction condim contype conaffinity priority margin",
    "pair": "dim friction geom1 geom2 margin",
    "actuator": "trntype trnid biastype gainprm biasprm gear ctrllimited ctrlrange forcelimited"
    " forcerange",
}
# MuJoCo's solver and constraint softness, in place of which PhysX has its own.
_SOLVER_SETTINGS = {
    "opt": "integrator solver cone jacobian impratio solmix iterations tolerance ls_iterations"
    " ls_tolerance noslip_iterations noslip_tolerance ccd_iterations ccd_tolerance sdf_initpoints"
    " sdf_iterations",
    "jnt": "solimp solref",
    "dof": "solimp solref",
    "geom": "solimp solref gap",
    "pair": "solimp solref solreffriction gap",
}
# Indices, derived values, appearance, and values that act only with a feature that is refused.
_WITHOUT_EFFECT = {
    "opt": "wind magnetic o_friction o_margin o_solimp o_solref sleep_tolerance",
    "body": "bvhadr bvhnum conaffinity contype dofadr dofnum geomadr geomnum invweight0 jntadr"
    " margin rootid sameframe simple subtreemass treeid user weldid",
    "jnt": "actgravcomp actuatorid bodyid dofadr group plasticadr qposadr user",
    "dof": "M0 Madr bodyid invweight0 jntid length parentid simplenum treeid",
    "geom": "aabb bodyid castshadow dataid fluid group matid rbound rgba sameframe user",
    "pair": "signature",
    "actuator": "acc0 actadr actearly cranklength ctrladr ctrlspec dynprm group historyadr length0"
    " lengthrange outadr user",
}
_SOLVER_FLAGS = (
    "equality warmstart filterparent refsafe sensor midphase eulerdamp autoreset nativeccd island"
    " multiccd energy fwdinv invdiscrete diagexact speculative primalnoslip"
)
_REASONS = {
    "jnt_stiffness": "springs are not supported",
    "jnt_stiffnesspoly": "springs are not supported",
    "dof_dampingpoly": "polynomial damping is not supported",
    "body_gravcomp": "gravity compensation is not supported",
    "actuator_dyntype": "only motors and position servos on hinges are supported",
}
_DEFAULT_MODEL = """<mujoco><worldbody><geom name="a" size="1"/>
<body><joint name="j"/><geom name="b" size="1"/></body></worldbody>
<contact><pair geom1="a" geom2="b"/></contact><actuator><motor joint="j"/></actuator></mujoco>"""

Finding = tuple[str, Any, str]
"""A kind of element, a mask of those that PhysX cannot simulate, and the reason."""


def check_supported(model: mujoco.MjModel) -> None:
    """Refuse, by name, whatever would behave differently from the model in PhysX."""
    problems = list(_find_unsupported_options(model))
    for find in (_find_unsupported_mechanics, _find_unsupported_contacts, _find_unlisted_values):
        for kind, mask, reason in find(model):
            names = [getattr(model, kind)(i).name or f"number {i}" for i in np.flatnonzero(mask)]
            if names:
                problems.append(f"{kind} {', '.join(names)}: {reason}")
    if problems:
        raise ValueError(
            f"PhysX cannot take this model. {'; '.join(problems)}. Remove that from the model, or"
            " use engine='mujoco'."
        )


@cache
def _compile_default_model() -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(_DEFAULT_MODEL)


def _is_listed(prefix: str, name: str) -> bool:
    lists = (_SIMULATED, _SOLVER_SETTINGS, _WITHOUT_EFFECT)
    return any(name in names.get(prefix, "").split() for names in lists)


def _find_unsupported_options(model: mujoco.MjModel) -> Iterator[str]:
    default = _compile_default_model().opt
    for name in dir(default):
        if name.startswith("_") or _is_listed("opt", name):
            continue
        if np.any(getattr(model.opt, name) != getattr(default, name)):
            yield f"option {name}: not supported"
    for field, bits in (
        ("disableflags", mujoco.mjtDisableBit),
        ("enableflags", mujoco.mjtEnableBit),
    ):
        changed = getattr(model.opt, field) ^ getattr(default, field)
        for member, bit in bits.__members__.items():
            flag = member.partition("_")[2].lower()
            if flag and changed & int(bit) and flag not in _SOLVER_FLAGS.split():
                yield f"flag {flag}: only its default is supported"
    if model.nflex or model.nplugin:
        yield "flexes and plugins are not supported"


def _find_unlisted_values(model: mujoco.MjModel) -> Iterator[Finding]:
    default = _compile_default_model()
    for field in dir(default):
        prefix, _, name = field.partition("_")
        if prefix not in _SIMULATED or not name or _is_listed(prefix, name):
            continue
        values = getattr(model, field)
        differs = (values != getattr(default, field)[-1]).any(axis=tuple(range(1, values.ndim)))
        if prefix == "dof":
            differs = np.isin(np.arange(model.njnt), model.dof_jntid[differs])
        kind = "joint" if prefix in ("jnt", "dof") else prefix
        yield kind, differs, _REASONS.get(field, f"{name} is not supported")


def _find_unsupported_mechanics(m: mujoco.MjModel) -> Iterator[Finding]:
    root = np.arange(m.njnt) == 0
    yield "joint", root & (m.jnt_type != _Joint.mjJNT_FREE), "the first joint must be free"
    yield "joint", ~root & (m.jnt_type != _Joint.mjJNT_HINGE), "only hinges are supported"
    has_friction = m.dof_frictionloss[m.jnt_dofadr] != 0
    root_values = {"damping": m.dof_damping[:1].any(), "armature": m.dof_armature[:1].any()}
    changes = {"*.friction_loss": 0} if has_friction.any() else {}
    for quantity, is_set in root_values.items():
        if is_set:
            changes[f"{m.joint(0).name or 'joint_0'}.{quantity}"] = 0
    remedy = f"(changes={changes} leaves it out)"
    yield "joint", has_friction, f"PhysX has no friction loss {remedy}"
    yield (
        "joint",
        root & any(root_values.values()),
        f"a free joint takes no damping or armature {remedy}",
    )
    yield "body", (np.arange(m.nbody) > 0) & (m.body_jntnum != 1), "a body needs exactly one joint"
    is_affine = (
        (m.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT)
        & (m.actuator_trnid[:, 0] > 0)
        & np.isin(m.actuator_biastype, [mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtBias.mjBIAS_AFFINE])
    )
    yield "actuator", ~is_affine, _REASONS["actuator_dyntype"]
    yield "tendon", np.ones(m.ntendon), "not supported"
    yield "equality", np.ones(m.neq), "not supported"


def _find_unsupported_contacts(m: mujoco.MjModel) -> Iterator[Finding]:
    floors, parts = solid_geoms(m)
    geoms = np.arange(m.ngeom)
    is_floor, is_part = np.isin(geoms, floors), np.isin(geoms, parts)
    level = (m.geom_type == _Geom.mjGEOM_PLANE) & (np.abs(m.geom_quat[:, 0]) == 1)
    level |= (m.geom_type == _Geom.mjGEOM_HFIELD) & (Terrain.of(m) is not None)
    yield "geom", is_floor & (~level | (len(floors) > 1)), "the ground must be one level plane"
    shapes = "not a sphere, capsule, cylinder, box or mesh"
    yield "geom", is_part & ~np.isin(m.geom_type, _SHAPES), shapes
    contacts = list_contacts(m)
    on_ground = contacts.match_geoms(floors)
    masks_match = (m.geom_contype[:, None] & m.geom_conaffinity != 0) & is_part & is_part[:, None]
    masks_match &= m.geom_bodyid[:, None] != m.geom_bodyid
    self_colliding = (masks_match | masks_match.T).any(axis=1)
    self_colliding |= np.isin(geoms, contacts.select_rows(~on_ground)[:2])
    yield "geom", self_colliding, "self-collisions are not supported"
    grounded = np.isin(geoms, contacts.select_rows(on_ground)[:2])
    yield "geom", is_part & ~grounded, "it must collide with the ground"
    too_wide = f"a margin over {MAX_MARGIN} m is not supported"
    yield "geom", (is_part | is_floor) & (m.geom_margin > MAX_MARGIN), too_wide
    yield "pair", m.pair_margin > 2 * MAX_MARGIN, too_wide
    anisotropic = m.pair_friction[:, 0] != m.pair_friction[:, 1]
    yield "pair", anisotropic, "anisotropic friction is not supported"

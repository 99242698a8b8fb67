"""Reducing a user's MJCF to the bare robot that the walking task builds on."""

import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from drlib.engines.geometry import Geometry
from drlib.randomization.contacts import list_contacts, solid_geoms
from drlib.tasks.mjcf_motors import fold_actuators_into_joints
from drlib.tasks.scene import FLOOR, add_floor

_Joint, _Flag = mujoco.mjtJoint, mujoco.mjtDisableBit
_CONTACT_ATTRIBUTES = "condim friction priority solref solimp margin gap adhesion surfacevel"
_REQUIRED_FLAGS = {
    "actuation": _Flag.mjDSBL_ACTUATION,
    "contact": _Flag.mjDSBL_CONTACT,
    "constraint": _Flag.mjDSBL_CONSTRAINT,
}
TOLERANCE = 1e-4
"""Relative. MuJoCo saves a model with six digits."""


class ImportedRobot(NamedTuple):
    spec: mujoco.MjSpec
    """Without sensors, actuators or scenery. It has a floor if the file's is not the default."""
    driven_joints: list[str]
    original: mujoco.MjModel
    """The file as plain MuJoCo compiles it."""


def read_robot(path: Path) -> ImportedRobot:
    """Read an MJCF file, or raise a ValueError that names what cannot be kept."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no MJCF file {str(path)!r}.")
    try:
        spec = _parse_file(path)
        model = spec.compile()
    except ValueError as error:
        raise ValueError(f"MuJoCo cannot load {path.name}: {error}") from None
    kinds, roots = model.jnt_type, model.body_rootid[model.jnt_bodyid]
    if len(kinds) < 2 or kinds[0] != _Joint.mjJNT_FREE or len(set(roots)) > 1:
        raise ValueError(f"{path.name} must hold one robot with joints, and a <freejoint/> base.")
    try:
        _check_supported(spec, model)
        driven_joints = fold_actuators_into_joints(spec, model)
        _remove_scene(spec, model)
        spec.compile()
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None
    return ImportedRobot(spec, driven_joints, model)


def _parse_file(path: Path) -> mujoco.MjSpec:
    if path.suffix in (".xml", ".urdf", ".mjz"):
        return mujoco.MjSpec.from_file(str(path))
    # MuJoCo chooses its parser by the suffix, in lower case.
    alias = f"{path}.xml"
    return mujoco.MjSpec.from_file(alias, include={alias: path.read_bytes()})


def _check_supported(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    for joint in spec.joints[1:]:
        if joint.type != _Joint.mjJNT_HINGE or not joint.name:
            raise ValueError(f"joint {joint.name or joint.id} must be a named hinge.")
    for name, flag in _REQUIRED_FLAGS.items():
        if model.opt.disableflags & flag:
            raise ValueError(f'a robot cannot walk with <flag {name}="disable">. Remove that flag.')
    if model.nflex:
        raise ValueError("flexes are not supported. Replace them by rigid geoms.")
    is_fixed = model.body_weldid == 0
    if spec.geom(FLOOR) and not is_fixed[model.geom_bodyid[spec.geom(FLOOR).id]]:
        raise ValueError(f"the robot has a geom named {FLOOR!r}, as the ground is. Rename it.")
    fixed_sites = np.flatnonzero(is_fixed[model.site_bodyid])
    for equality in spec.equalities:
        is_of_sites = model.eq_objtype[equality.id] == mujoco.mjtObj.mjOBJ_SITE
        anchors = fixed_sites if is_of_sites else np.flatnonzero(is_fixed)
        ends = model.eq_obj1id[equality.id], model.eq_obj2id[equality.id]
        is_spatial = equality.type in (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD)
        if is_spatial and equality.active and np.isin(ends, anchors).any():
            name = equality.name or equality.id
            raise ValueError(f"equality {name} ties the robot to the world. Remove it.")
    is_site = model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE
    for wrap in np.flatnonzero(is_site & np.isin(model.wrap_objid, fixed_sites)):
        tendon = spec.tendons[np.searchsorted(model.tendon_adr, wrap, side="right") - 1]
        raise ValueError(
            f"tendon {tendon.name or tendon.id} ties the robot to the world. Remove it."
        )


def _find_ground(model: mujoco.MjModel) -> int | None:
    """Return the fixed geom that the robot stands on: a level plane, else the largest geom."""
    contacts = list_contacts(model)
    grounds = [geom for geom in solid_geoms(model)[0] if contacts.match_geoms(geom).any()]
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)

    def rank_geom(geom: int) -> tuple[float, float]:
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE:
            return np.inf, data.geom_xmat[geom, 8]  # A wall is a plane too.
        return model.geom_rbound[geom], 0

    return max(grounds, key=rank_geom, default=None)


def _remove_scene(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Keep the robot's contacts with the ground, and their parameters, and no others."""
    ground, parts = _find_ground(model), solid_geoms(model)[1]
    contacts = list_contacts(model)
    if ground is None:  # Those that MuJoCo's default floor would stop.
        colliding = parts[(model.geom_contype | model.geom_conaffinity)[parts] & 1 != 0]
    else:
        mixed = contacts.select_rows(contacts.match_geoms(ground) & (contacts.pair < 0))
        colliding = np.intersect1d(parts, mixed[:2])
    ground_geom = next((geom for geom in spec.geoms if geom.id == ground), None)
    ground_name = ground_geom.name if ground_geom else None
    attributes = _read_contact_attributes(ground_geom) if ground_geom else {}
    part_names = {model.geom(part).name for part in parts}

    for geom in spec.geoms:
        geom.name = geom.name or f"geom_{geom.id}"
        geom.contype, geom.conaffinity = int(geom.id in colliding), 0
        if geom.material:  # Textures are large, and matter only to pictures.
            geom.rgba, geom.material = model.mat_rgba[model.geom_matid[geom.id]], ""
    base = model.jnt_bodyid[0]
    scenery = [body for body in spec.worldbody.bodies if body.id != base]
    for pair in spec.pairs:
        names = {pair.geomname1, pair.geomname2}
        if ground_name in names and names & part_names:
            pair.geomname1, pair.geomname2 = FLOOR, (names & part_names).pop()
        else:
            spec.delete(pair)
    for group in ("keys", "sensors", "actuators", "excludes", "cameras", "lights"):
        for element in getattr(spec, group):
            spec.delete(element)
    fixed_geoms = list(spec.worldbody.geoms)
    if attributes or spec.pairs:
        # Deleting a body also deletes the pairs whose geoms are missing, so this comes first.
        if named_floor := spec.geom(FLOOR):
            named_floor.name = ""
        floor = add_floor(spec)
        for name, value in attributes.items():
            setattr(floor, name, value)
    for element in [*fixed_geoms, *scenery]:
        spec.delete(element)
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for element in [*spec.textures, *spec.hfields]:
        spec.delete(element)


def _read_contact_attributes(geom: mujoco.MjsGeom) -> dict[str, object]:
    """Return those that differ from MuJoCo's defaults."""
    empty = mujoco.MjSpec()
    default = empty.worldbody.add_geom()
    values = {name: np.array(getattr(geom, name)) for name in _CONTACT_ATTRIBUTES.split()}
    return {
        name: value.tolist()
        for name, value in values.items()
        if np.any(value != getattr(default, name))
    }


def place_base(spec: mujoco.MjSpec, height: float) -> None:
    """Make the model's initial state a level base at this height in m."""
    base = spec.worldbody.first_body()
    placed, frame = [base], base.frame
    while frame is not None:
        placed.append(frame)
        frame = frame.frame
    for element in placed:
        element.pos, element.quat = (0, 0, 0), (1, 0, 0, 0)
        element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    base.pos = (0, 0, height)


def check_same_dynamics(original: mujoco.MjModel, imported: mujoco.MjModel) -> None:
    """Raise unless the two models have the same inertia and forces, in a state in motion."""
    rng = np.random.default_rng(0)
    qpos, qvel = rng.uniform(-1, 1, original.nq), rng.uniform(-1, 1, original.nv)
    qpos[3:7] /= np.linalg.norm(qpos[3:7])
    expected, actual = (_compute_dynamics(model, qpos, qvel) for model in (original, imported))
    for name, values in expected.items():
        if np.abs(actual[name] - values).max() > TOLERANCE * np.abs(values).max() + 1e-9:
            raise ValueError(
                f"Without its scene and actuators, the model has another {name}. The usual causes"
                " are <compiler settotalmass> with bodies in the scenery, and a spring on the free"
                " joint. Remove those, or save the robot alone with explicit <inertial> elements."
            )


def _compute_dynamics(
    model: mujoco.MjModel, qpos: np.ndarray, qvel: np.ndarray
) -> dict[str, np.ndarray]:
    data, mass_matrix = mujoco.MjData(model), np.empty((model.nv, model.nv))
    data.qpos[:], data.qvel[:] = qpos, qvel
    mujoco.mj_fwdPosition(model, data)
    mujoco.mj_fwdVelocity(model, data)
    mujoco.mj_fullM(model, data, mass_matrix)
    forces = data.qfrc_passive - data.qfrc_adhesion
    return {"mass matrix": mass_matrix, "weight": data.qfrc_bias, "passive force": forces}


def locate(model: mujoco.MjModel, angles: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Each geom's centre and the height of its lowest point, with a level base at the origin."""
    qpos = np.array([[0, 0, 0, 1, 0, 0, 0, *angles]])
    centres, lowest = Geometry(model, 1).locate(qpos, None)
    return centres[0].copy(), lowest[0]


def pack(spec: mujoco.MjSpec) -> bytes:
    """One archive with the meshes, so that a worker needs none of the user's files."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "robot.mjz")
        spec.encode(str(archive), spec.compile())
        return archive.read_bytes()


def unpack(archive: bytes) -> mujoco.MjSpec:
    """With each jointless body merged into its parent, as PhysX needs."""
    spec = mujoco.MjSpec.from_zip(io.BytesIO(archive))
    spec.compiler.fusestatic = True
    return spec

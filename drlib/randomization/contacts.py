"""Which geoms of a model can touch, and with what parameters."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

_Mix = mujoco.mjtFricMix


class Contacts(NamedTuple):
    """A row for each two geoms that can touch."""

    first: np.ndarray
    second: np.ndarray
    pair: np.ndarray
    """The id of their explicit `<pair>`, or -1 if their parameters are mixed from the geoms'."""

    def select_rows(self, rows: np.ndarray) -> Contacts:
        return Contacts(*(column[rows] for column in self))

    def match_geoms(self, geoms: Any) -> np.ndarray:
        """Return a mask of the contacts that have one of `geoms`."""
        return np.isin(self.first, geoms) | np.isin(self.second, geoms)


def solid_geoms(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the geoms that collide: the ground's, and the robot's."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    fixed = model.body_weldid[model.geom_bodyid] == 0
    return np.flatnonzero(solid & fixed), np.flatnonzero(solid & ~fixed)


def list_contacts(model: mujoco.MjModel) -> Contacts:
    """Return the geom pairs that pass MuJoCo's collision filters, and the explicit pairs."""
    allowed = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    allowed |= allowed.T
    welds = model.body_weldid[model.geom_bodyid]
    allowed &= welds[:, None] != welds
    if not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT:
        parents = model.body_weldid[model.body_parentid[welds]]
        is_child = (parents[:, None] == welds) & (welds != 0)
        allowed &= ~(is_child | is_child.T)
    for signature in model.exclude_signature:
        one, other = (model.geom_bodyid == body for body in divmod(signature, 1 << 16))
        allowed[np.ix_(one, other)] = allowed[np.ix_(other, one)] = False
    allowed[model.pair_geom1, model.pair_geom2] = False
    allowed[model.pair_geom2, model.pair_geom1] = False
    first, second = np.nonzero(np.triu(allowed))
    return Contacts(
        np.concatenate((first, model.pair_geom1)),
        np.concatenate((second, model.pair_geom2)),
        np.concatenate((np.full(len(first), -1), np.arange(model.npair))),
    )


def mix_condim(model: mujoco.MjModel, contacts: Contacts) -> np.ndarray:
    """Return each contact's dimension, which is 1 if it has no friction."""
    first, second = model.geom_condim[contacts.first], model.geom_condim[contacts.second]
    condim = _apply_priority(model, contacts, first, second, np.maximum(first, second))
    explicit = contacts.pair >= 0
    condim[explicit] = model.pair_dim[contacts.pair[explicit]]
    return condim


def mix_friction(
    model: mujoco.MjModel,
    contacts: Contacts,
    geom_friction: np.ndarray,
    pair_friction: np.ndarray,
) -> np.ndarray:
    """Return each contact's sliding, torsional and rolling friction, shape (contact_count, 3)."""
    first, second = geom_friction[contacts.first], geom_friction[contacts.second]
    if model.opt.fricmix == _Mix.mjFRICMIX_GEOMETRIC:
        mixed = np.sqrt(first * second)
    elif model.opt.fricmix == _Mix.mjFRICMIX_MIN:
        mixed = np.minimum(first, second)
    else:
        mixed = np.maximum(first, second)
    friction = _apply_priority(model, contacts, first, second, mixed)
    explicit = contacts.pair >= 0
    friction[explicit] = pair_friction[contacts.pair[explicit]][:, [0, 2, 3]]
    return friction


def _apply_priority(
    model: mujoco.MjModel,
    contacts: Contacts,
    first: np.ndarray,
    second: np.ndarray,
    mixed: np.ndarray,
) -> np.ndarray:
    """A geom with the higher priority decides alone."""
    lead = model.geom_priority[contacts.first] - model.geom_priority[contacts.second]
    mixed[lead > 0] = first[lead > 0]
    mixed[lead < 0] = second[lead < 0]
    return mixed

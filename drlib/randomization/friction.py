"""Giving contacts with the ground a drawn friction, while the model's other contacts keep theirs.

MuJoCo mixes a contact's friction from those of its two geoms, so a value for one geom reaches all
its contacts, or is hidden by the other geom's. `FrictionPlanner` finds geom values that mix to the
intended friction at every contact.
"""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from drlib.randomization.contacts import list_contacts, mix_condim, mix_friction, solid_geoms
from drlib.randomization.terms import Term

_Mix = mujoco.mjtFricMix
_NEUTRAL_FRICTION = {
    _Mix.mjFRICMIX_MAX: 0.0,
    _Mix.mjFRICMIX_MIN: 1e6,
    _Mix.mjFRICMIX_GEOMETRIC: 1.0,
}
"""By mixing rule: a geom's friction that leaves the contact's to the other geom."""

Plan = list[tuple[int, Term]]
"""Terms, each with the index of the drawn geom whose value it takes."""


class _Target(NamedTuple):
    """A contact's intended friction: the draw of this index, or at -1, the constant."""

    draw: int
    constant: float = 0.0


class FrictionPlanner:
    """The contacts of a model that have friction."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self.grounds, self.parts = solid_geoms(model)
        self._all_contacts = list_contacts(model)
        self._condim = mix_condim(model, self._all_contacts)
        self._all_frictions = mix_friction(
            model, self._all_contacts, model.geom_friction, model.pair_friction
        )
        self.contacts = self._all_contacts.select_rows(self._condim > 1)
        self.frictions = self._all_frictions[self._condim > 1, 0]
        self.is_on_ground = self.contacts.match_geoms(self.grounds)

    def list_geoms(self) -> list[int]:
        """Return the geoms that have friction with the ground, the ground's own first."""
        contacts = self.contacts.select_rows(self.is_on_ground)
        geoms = np.union1d(contacts.first, contacts.second)
        return [*np.intersect1d(geoms, self.grounds), *np.intersect1d(geoms, self.parts)]

    def get_nominal(self, geom: int) -> float:
        """Return the friction at the geom's ground contact; for a ground, under the lowest geom."""
        rows = np.flatnonzero(self.is_on_ground & self.contacts.match_geoms(geom))
        if geom not in self.grounds:
            return float(self.frictions[rows[0]])
        data = mujoco.MjData(self._model)
        mujoco.mj_kinematics(self._model, data)
        others = self.contacts.first[rows] + self.contacts.second[rows] - geom
        return float(self.frictions[rows[data.geom_xpos[others, 2].argmin()]])

    def make_plan(self, geoms: Sequence[int]) -> Plan | None:
        """Return terms that give the ground contacts of `geoms` their draws, or None if none do.

        A robot geom's draw takes precedence over a ground's.
        """
        targets = [_Target(-1, friction) for friction in self.frictions.tolist()]
        for index in np.argsort(np.isin(geoms, self.parts), kind="stable").tolist():
            for row in np.flatnonzero(self.is_on_ground & self.contacts.match_geoms(geoms[index])):
                targets[row] = _Target(index)
        pair_terms = [
            (target.draw, Term("pair_friction", (pair, axis)))
            for pair, target in zip(self.contacts.pair.tolist(), targets, strict=True)
            for axis in (0, 1)
            if pair >= 0 and target.draw >= 0
        ]
        own_terms = [(index, Term("geom_friction", (geom, 0))) for index, geom in enumerate(geoms)]
        candidates = [
            own_terms,
            own_terms + self._assign_to(self.parts, targets),
            own_terms + self._raise_priorities(geoms),
            own_terms + self._assign_to(self.grounds, targets),
        ]
        # If no candidate keeps the robot's contacts with itself, those follow their geoms.
        for checked in (np.ones(len(targets), bool), self.is_on_ground):
            for plan in candidates:
                if self._reaches_targets(plan + pair_terms, targets, checked):
                    return plan + pair_terms
        return None

    def _assign_to(self, carriers: np.ndarray, targets: list[_Target]) -> Plan:
        """Give each geom its ground contacts' target, or a neutral value if they have several.

        Under the geometric rule, `carriers` make up for a neutral value with their square.
        """
        rule = _Mix(self._model.opt.fricmix)
        rows = np.flatnonzero(self.is_on_ground & (self.contacts.pair < 0))
        by_geom: dict[int, set[_Target]] = {}
        for row in rows.tolist():
            for geom in (self.contacts.first[row], self.contacts.second[row]):
                by_geom.setdefault(int(geom), set()).add(targets[row])
        priorities = self._model.geom_priority
        others = [geom for geom in by_geom if geom not in carriers]
        needs_neutral = any(len(by_geom[geom]) > 1 for geom in others)
        plan: Plan = []
        for geom, geom_targets in by_geom.items():
            if needs_neutral and geom not in carriers:
                plan.append((0, Term("geom_friction", (geom, 0), 0, _NEUTRAL_FRICTION[rule])))
                continue
            is_mixed = needs_neutral and priorities[geom] == priorities[others[0]]
            exponent = 2 if is_mixed and rule == _Mix.mjFRICMIX_GEOMETRIC else 1
            index, constant = min(geom_targets)
            term = Term("geom_friction", (geom, 0), index >= 0, constant**exponent, exponent)
            plan.append((max(index, 0), term))
        return plan

    def _raise_priorities(self, geoms: Sequence[int]) -> Plan:
        """Let each drawn geom decide its contacts alone, with the parameters that they had.

        The plan is empty unless all contacts of such a geom have the same other parameters.
        """
        model, contacts = self._model, self._all_contacts
        plan: Plan = []
        for geom in geoms:
            rows = np.flatnonzero(contacts.match_geoms(geom) & (contacts.pair < 0))
            if not len(rows):
                continue
            touching = np.union1d(contacts.first[rows], contacts.second[rows])
            softness = np.hstack((model.geom_solref[touching], model.geom_solimp[touching]))
            mixed = np.column_stack((self._condim[rows], self._all_frictions[rows, 1:]))
            if np.ptp(softness, axis=0).any() or np.ptp(mixed, axis=0).any() or model.opt.solmix:
                return []
            priority = model.geom_priority.max() + (1 if geom in self.grounds else 2)
            condim, torsional, rolling = mixed[0]
            plan += [
                (0, Term("geom_priority", (geom,), 0, priority)),
                (0, Term("geom_condim", (geom,), 0, condim)),
                (0, Term("geom_friction", (geom, 1), 0, torsional)),
                (0, Term("geom_friction", (geom, 2), 0, rolling)),
            ]
        return plan

    def _reaches_targets(self, plan: Plan, targets: list[_Target], checked: np.ndarray) -> bool:
        """Try the plan on draws below and above the nominal values, in both orders."""
        indices, constants = np.array(targets).T
        rising = np.linspace(1, 2, max(index for index, _ in plan) + 1)
        for draws in (1e-3 * rising, 1e3 * rising[::-1]):
            fields = _ContactFields(self._model)
            for index, term in plan:
                value = term.offset + term.slope * draws[index] ** term.exponent
                getattr(fields, term.field)[term.entry] = value
            mixed = mix_friction(fields, self.contacts, fields.geom_friction, fields.pair_friction)
            expected = np.where(indices >= 0, draws[indices.astype(int)], constants)
            if not np.allclose(mixed[checked, 0], expected[checked], atol=0):
                return False
        return True


class _ContactFields:
    """Copies of the model's fields that a plan writes. A whole model can hold large meshes."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.opt = model.opt
        self.geom_priority = model.geom_priority.copy()
        self.geom_condim = model.geom_condim.copy()
        self.geom_friction = model.geom_friction.copy()
        self.pair_friction = model.pair_friction.copy()

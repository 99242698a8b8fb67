"""Keeping parameter values in effect in a Gymnasium environment, whatever its reset does."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import mujoco
import numpy as np

from drlib.randomization.distributions import Uniform
from drlib.randomization.sampling import Randomization, bind_changes

Binding = tuple[Randomization, np.ndarray]
"""A randomization, and one draw of shape (1, parameters)."""


class ParameterWriter:
    """Writes a task's `changes` and an episode's draw into an unwrapped environment's model."""

    def __init__(
        self, simulation: Any, changes: Mapping[str, float], randomization: Randomization
    ) -> None:
        self.simulation, self._changes, self._randomization = simulation, changes, randomization
        self._model, self._scratch = simulation.model, mujoco.MjData(simulation.model)
        self._fixed = bind_changes(simulation.model, changes)
        self._bindings: list[Binding] = []
        self._entries: list[bytes] = []
        self._needs_check = False

    def reset(self, env: gymnasium.Env[Any, Any], draws: np.ndarray, **arguments: Any) -> Any:
        """Return `env.reset(**arguments)`, with `draws` of shape (1, parameters) in effect."""
        self._write_draws(draws)
        result = env.reset(**arguments)
        if not self._is_in_effect():  # The reset has built a new model, or overwritten this one.
            self._write_draws(draws)
            mujoco.mj_forward(self.simulation.model, self.simulation.data)
        self._needs_check = bool(self._bindings)
        return result

    def check_first_step(self) -> None:
        """Call after each step. Raise if the episode's first one has undone the values."""
        if self._needs_check and not self._is_in_effect():
            names = [name for randomization, _ in self._bindings for name in randomization.names]
            raise ValueError(
                f"{self.simulation} overwrites its model in step(), which undoes one of"
                f" {', '.join(names)}. Leave that parameter out, or set the model in reset()."
            )
        self._needs_check = False

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a Gymnasium MuJoCo environment is a new one, without its values or state.
        snapshot = self.simulation.model, self.simulation.data, self.simulation.np_random
        return vars(self) | {"_snapshot": snapshot}

    def __setstate__(self, state: dict[str, Any]) -> None:
        model, data, rng = state.pop("_snapshot")
        vars(self).update(state)
        simulation = self.simulation
        simulation.np_random = rng
        if simulation.model.names != model.names:
            simulation.model, simulation.data = model, data
        for randomization, values in self._bindings:
            randomization.write_model(simulation.model, values, self._scratch)
        mujoco.mj_copyData(simulation.data, simulation.model, data)
        self._model = simulation.model

    def _write_draws(self, draws: np.ndarray) -> None:
        model = self.simulation.model
        if model is not self._model:
            is_same_structure = (model.names, model.nv) == (self._model.names, self._model.nv)
            self._model, self._scratch = model, mujoco.MjData(model)
            if not is_same_structure:
                self._rebind_by_name(model, draws)
        bindings = [self._fixed, (self._randomization, draws)]
        self._bindings = [binding for binding in bindings if binding[0].fields]
        for randomization, values in self._bindings:
            randomization.write_model(model, values, self._scratch)
        self._entries = self._read_entries()

    def _rebind_by_name(self, model: mujoco.MjModel, draws: np.ndarray) -> None:
        """The ids of the elements have changed."""
        self._fixed = fixed, values = bind_changes(model, self._changes)
        fixed.write_model(model, values, self._scratch)
        named = zip(self._randomization.names, draws[0], strict=True)
        self._randomization = Randomization(
            model, {name: Uniform(value, value) for name, value in named}, keep_order=True
        )

    def _is_in_effect(self) -> bool:
        return self.simulation.model is self._model and self._read_entries() == self._entries

    def _read_entries(self) -> list[bytes]:
        return [randomization.read_entries(self._model) for randomization, _ in self._bindings]

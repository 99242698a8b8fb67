"""Running a Stable-Baselines3 model of any algorithm, on the observations that it trained on."""

import os
import pickle
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from drlib.tasks.frames import Frames


class Sb3Policy:
    """An SB3 model with its memory, if it is recurrent, and its `VecNormalize`, if it has one."""

    def __init__(self, model: Any, vec_normalize: Any) -> None:
        if vec_normalize is None:
            vec_normalize = getattr(model, "get_vec_normalize_env", lambda: None)()
        if vec_normalize is None and _may_have_normalized(model):
            raise ValueError(
                "This SB3 model seems to have trained under VecNormalize, whose statistics are not"
                " saved with it. Pass vec_normalize='vecnormalize.pkl', from VecNormalize.save."
                " If it trained on raw observations, pass vec_normalize=False."
            )
        self._model, self._normalize = model, _load_normalizer(vec_normalize)
        # Our own zips state these.
        self._frames = Frames(getattr(model, "observation_history", 1))
        self.conventions = getattr(model, "conventions", {})
        self.reset()

    def check_action_space(self, space: Box) -> None:
        """Raise if the model's actions have other bounds, as after training under RescaleAction."""
        trained = getattr(self._model, "action_space", space)
        if trained.shape == space.shape and not (
            np.allclose(trained.low, space.low) and np.allclose(trained.high, space.high)
        ):
            raise ValueError(
                f"This SB3 model trained with actions in {trained}, and the task takes {space}."
                " Pass a function that maps model.predict's actions as training did."
            )

    def reset(self) -> None:
        self._memory = None
        self._frames.clear()

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        inputs = self._normalize(self._frames.push(observations))
        actions, self._memory = self._model.predict(inputs, self._memory, deterministic=True)
        return actions


def load_model(path: Path) -> Any:
    """Return a zip's attributes and its policy's `predict`. A zip does not name its algorithm."""
    data: Any
    data, parameters, _ = load_from_zip_file(path, device="cpu")
    arguments = dict(data["policy_kwargs"])
    arguments.pop("device", None)
    if issubclass(data["policy_class"], ActorCriticPolicy):
        arguments["use_sde"] = data["use_sde"]
    spaces = data["observation_space"], data["action_space"]
    policy = data["policy_class"](*spaces, lambda _: 0.0, **arguments)
    policy.load_state_dict(parameters["policy"])
    return SimpleNamespace(**data, predict=policy.predict)


def _may_have_normalized(model: Any) -> bool:
    """Compare the last observation as the model got it with the environment's own."""
    raw, received = getattr(model, "_last_original_obs", None), getattr(model, "_last_obs", None)
    if raw is None:
        return False
    if not isinstance(raw, np.ndarray) or received is None:
        return True
    # An off-policy model without VecNormalize keeps the observation before the last one there. Only
    # the type tells the cases apart, since VecNormalize returns float32.
    return received.dtype == np.float32 and not np.array_equal(raw, received)


def _load_normalizer(vec_normalize: Any) -> Any:
    if vec_normalize is None or vec_normalize is False:
        return np.asarray
    if isinstance(vec_normalize, str | os.PathLike):
        try:
            vec_normalize = pickle.loads(Path(vec_normalize).expanduser().read_bytes())
        except pickle.UnpicklingError as error:
            raise ValueError(f"{vec_normalize} is not from VecNormalize.save: {error}") from None
    if not isinstance(vec_normalize, VecNormalize):
        raise ValueError(
            f"vec_normalize must be a VecNormalize, its saved file or False, not {vec_normalize!r}."
        )
    return vec_normalize.normalize_obs

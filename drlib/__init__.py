"""Domain randomization for robot learning, on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drlib.methods.active_dr import ActiveDR
from drlib.methods.automatic_dr import AutomaticDR
from drlib.methods.doraemon import Doraemon
from drlib.randomization.distributions import Beta, Gaussian, LogUniform, Uniform
from drlib.randomization.families import Gaussians, Uniforms
from drlib.tasks.gym_task import GymTask
from drlib.tasks.hopper import Hopper
from drlib.tasks.own_robot import Robot
from drlib.tasks.randomize import Randomize
from drlib.tasks.registry import changed, register_environments
from drlib.tasks.walking import Walking

if TYPE_CHECKING:
    from drlib.learning.evaluation import evaluate
    from drlib.learning.experiment import Experiment
    from drlib.learning.loading import load_policy
    from drlib.learning.run import Run
    from drlib.learning.settings import PPOSettings
    from drlib.learning.training import train
    from drlib.methods.attribution import attribute
    from drlib.methods.bayrn import BayRn
    from drlib.methods.divergence import divergence
    from drlib.methods.dropo import dropo
    from drlib.methods.logbook import Logbook
    from drlib.methods.recordings import record
    from drlib.methods.replay import replay_actions
    from drlib.runs.parallel import run_all
    from drlib.runs.store import Store
    from drlib.tasks.inspection import draw, parameters

__all__ = [
    "ActiveDR",
    "AutomaticDR",
    "BayRn",
    "Beta",
    "Doraemon",
    "Experiment",
    "Gaussian",
    "Gaussians",
    "GymTask",
    "Hopper",
    "LogUniform",
    "Logbook",
    "PPOSettings",
    "Randomize",
    "Robot",
    "Run",
    "Store",
    "Uniform",
    "Uniforms",
    "Walking",
    "attribute",
    "changed",
    "divergence",
    "draw",
    "dropo",
    "evaluate",
    "load_policy",
    "parameters",
    "record",
    "replay_actions",
    "run_all",
    "train",
]

# Imported on first use: pandas and PyTorch take seconds to load.
_LAZY = {
    "BayRn": "methods.bayrn",
    "Experiment": "learning.experiment",
    "Logbook": "methods.logbook",
    "PPOSettings": "learning.settings",
    "Run": "learning.run",
    "Store": "runs.store",
    "attribute": "methods.attribution",
    "divergence": "methods.divergence",
    "draw": "tasks.inspection",
    "dropo": "methods.dropo",
    "evaluate": "learning.evaluation",
    "load_policy": "learning.loading",
    "parameters": "tasks.inspection",
    "record": "methods.recordings",
    "replay_actions": "methods.replay",
    "run_all": "runs.parallel",
    "train": "learning.training",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'drlib' has no attribute {name!r}")
    return getattr(import_module(f"drlib.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__


register_environments()

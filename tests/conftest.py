import os
from pathlib import Path

import pytest
from hypothesis import settings

import drlib

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of other people's data that we check against."""
    if not os.environ.get("DRLIB_REFERENCE_DATA"):
        pytest.skip("DRLIB_REFERENCE_DATA is not set")
    return Path(os.environ["DRLIB_REFERENCE_DATA"])


@pytest.fixture(scope="session")
def tiny():
    """Makes experiments that train in a fraction of a second."""

    def make(task="drlib/HopperSource-v0", **settings):
        ppo = drlib.PPOSettings(rollout_steps=256, n_epochs=2)
        defaults = {"steps": 512, "ppo": ppo, "target": "drlib/HopperTarget-v0", "episodes": 3}
        return drlib.Experiment(task, **defaults | settings)

    return make

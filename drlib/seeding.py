"""Independent random streams from one seed."""

from enum import IntEnum

import numpy as np

from drlib import checks


class Stream(IntEnum):
    """What the numbers are for. Streams never overlap, even under the same seed."""

    TRAINING = 0
    LEARNER = 1
    SELECTION = 2
    EVALUATION = 3
    SEARCH = 4
    WRAPPER = 5
    RECORDING = 6
    SAMPLER = 7


def generator(seed: int, stream: Stream, *branch: int) -> np.random.Generator:
    """Return the generator of a stream, or of a numbered branch of it."""
    entropy = checks.count("seed", seed, low=0)
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(stream, *branch)))

"""A network that tells a robot's transitions from those of the nominal one."""

from itertools import islice, pairwise

import numpy as np
import torch
from torch.nn.functional import linear, logsigmoid

from drlib.learning.evaluation import moves
from drlib.learning.loading import Actor
from drlib.learning.sampler import State
from drlib.tasks.task import Robots

HIDDEN = (128, 128)
BATCHES, BATCH_SIZE, LEARNING_RATE = 40, 128, 1e-3
INPUT_LIMIT = 10.0
"""In standard deviations of the nominal robots' transitions."""


def strangeness(
    policy: Actor,
    probes: Robots,
    nominal: Robots,
    steps: int,
    state: State,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each probe, the mean log-probability that its transitions are not the nominal robot's.

    The network first learns from these transitions. `state` keeps its weights.
    """
    owners, strange = _transitions(policy, probes, steps)
    _, usual = _transitions(policy, nominal, steps)
    mean, std = usual.mean(axis=0), usual.std(axis=0) + 1e-6
    scaled = [((x - mean) / std).clip(-INPUT_LIMIT, INPUT_LIMIT) for x in (strange, usual)]
    sides = [torch.tensor(x, dtype=torch.float32) for x in scaled]
    layers = []
    for n, (inputs, outputs) in enumerate(pairwise((len(mean), *HIDDEN, 1))):
        first = rng.normal(0, inputs**-0.5, (outputs, inputs + 1)).astype(np.float32)
        layers.append(torch.from_numpy(state.setdefault(f"layer {n}", first)).requires_grad_())

    def logits(x: torch.Tensor) -> torch.Tensor:
        for n, layer in enumerate(layers):
            x = linear(x.tanh() if n else x, layer[:, :-1], layer[:, -1])
        return x[:, 0]

    optimizer = torch.optim.Adam(layers, LEARNING_RATE)
    for _ in range(BATCHES):
        others, same = (logits(side[rng.integers(len(side), size=BATCH_SIZE)]) for side in sides)
        optimizer.zero_grad()
        (-logsigmoid(others) - logsigmoid(-same)).mean().backward()
        optimizer.step()
    beliefs = logsigmoid(logits(sides[0])).detach().numpy()
    return np.bincount(owners, beliefs) / np.bincount(owners)


def _transitions(policy: Actor, robots: Robots, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Each one's robot, and its observation, action and change of the observation."""
    owners, rows = [], []
    for playing, seen, actions, step in islice(moves(policy, robots, robots.reset()), steps):
        owners.append(playing)
        rows.append(np.hstack((seen, actions, step.observations - seen))[playing])
    return np.concatenate(owners), np.vstack(rows)

"""The largest requests that are accepted. Each is far above real use: more is a typing mistake."""

ROBOTS = 8192
"""Simulated side by side."""
ROLLOUT_STEPS = 2**21
EPOCHS = 200
WEIGHTS = 10_000_000
"""Between the hidden layers of a network."""
LAYER_SIZE = 8192
HISTORY = 100
STEPS = 10**10
EPISODES = 10**6
DRAWS = 10**7
WORKERS = 1024
SEEDS = 1000
"""For each condition of a notebook, and for retraining a search's winners."""
PROPOSALS = 100
MEMORY_GIB = 16
"""For each of a training's rollout, its minibatch activations and its checkpoints."""

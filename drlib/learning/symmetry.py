"""Keeping a policy left-right symmetric, so that what one leg learns, the other knows."""

from typing import Any

import numpy as np

from drlib.tasks.task import Mirror


def symmetrize_networks(policy: Any, observations: Mirror, actions: Mirror) -> None:
    """Average the weights of SB3's policy with their mirror image, in place.

    Hidden units come in pairs that swap, so the result is still a plain network.
    """
    trunk, own = getattr(policy.features_extractor, "layers", []), policy.mlp_extractor
    networks = [
        ([*trunk[::2], *own.policy_net[::2]], policy.action_net, actions),
        ([*trunk[::2], *own.value_net[::2]], policy.value_net, _reordering(np.arange(1))),
    ]
    for hidden, head, outputs in networks:
        mirrors = [observations, *(_reordering(np.arange(x.out_features) ^ 1) for x in hidden)]
        for layer, before, after in zip(
            [*hidden, head], mirrors, [*mirrors[1:], outputs], strict=True
        ):
            weight, bias = layer.weight.detach().numpy(), layer.bias.detach().numpy()
            weight[:] = (weight + after(before(weight).T).T) / 2
            bias[:] = (bias + after(bias)) / 2
    log_std = policy.log_std.detach().numpy()
    log_std[:] = (log_std + log_std[..., actions.order]) / 2


def symmetrize_statistics(mean: np.ndarray, variance: np.ndarray, mirror: Mirror) -> None:
    """Make them, in place, those of the data together with its mirror image."""
    middle = (mean + mirror(mean)) / 2
    spread = variance + (mean - middle) ** 2
    mean[:], variance[:] = middle, (spread + spread[mirror.order]) / 2


def _reordering(order: np.ndarray) -> Mirror:
    return Mirror(order, np.ones(len(order)))

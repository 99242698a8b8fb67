"""Unitree's recurrent H1_2 policy, rebuilt in the form that legged_gym exports."""

import numpy as np
import torch


class Recurrent(torch.nn.Module):
    """Takes its memory as arguments, as Isaac Lab's ONNX files do."""

    def __init__(self, weights):
        super().__init__()
        self.memory = torch.nn.LSTM(47, 64)
        self.actor = torch.nn.Sequential(
            torch.nn.Linear(64, 32), torch.nn.ELU(), torch.nn.Linear(32, 12)
        )
        if weights:
            self.load_state_dict({k: torch.tensor(v) for k, v in np.load(weights).items()})

    def forward(self, observation, hidden, cell):
        output, (hidden, cell) = self.memory(observation[None], (hidden, cell))
        return self.actor(output[0]), hidden, cell


class Remembering(torch.nn.Module):
    """Keeps one robot's memory inside, as legged_gym's TorchScript does."""

    def __init__(self, network):
        super().__init__()
        self.network = network
        self.register_buffer("state", torch.zeros(2, 1, 1, 64))

    def forward(self, observation):
        action, hidden, cell = self.network(observation, self.state[0], self.state[1])
        self.state[:] = torch.stack((hidden, cell))
        return action

    @torch.jit.export
    def reset_memory(self):
        self.state.zero_()


def export(folder, weights=None):
    """Write policy.pt and policy.onnx. Without `weights`, the network is random."""
    torch.manual_seed(0)
    network = Recurrent(weights)
    module = Remembering(network)
    module.state += 1  # As if it had been played before it was saved.
    torch.jit.script(module).save(folder / "policy.pt")
    example = (torch.zeros(1, 47), torch.zeros(1, 1, 64), torch.zeros(1, 1, 64))
    torch.onnx.export(network, example, folder / "policy.onnx", dynamo=False)

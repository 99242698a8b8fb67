"""Reading and writing policies as ONNX."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from drlib.learning.policy import Policy

_DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_OBSERVATION_NAME = re.compile(r"(.*_)?obs(ervations?)?(_\d+)?", re.IGNORECASE)
_ACTION_NAME = re.compile(r"(.*_)?(actions?|mean|mu)", re.IGNORECASE)
_NOT_MEMORY = re.compile(
    r"std|var\b|value|prob|entropy|command|cmd|goal|target|time|step|noise|mask|done|phase|obs",
    re.IGNORECASE,
)
"""Names of inputs and outputs that are no recurrent state, whatever their shapes."""
_DIRECTION_WORDS = {"in", "out", "input", "output", "next", "new", "prev", "last", "init", "n", "0"}


class OnnxPolicy:
    """A network that may be recurrent. Each robot has its own memory, which `reset` clears."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        self._name = path.name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base class.
            raise ValueError(f"{path.name} is not an ONNX model that can run: {error}") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.conventions = json.loads(metadata.get("drlib_conventions", "{}"))
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._observation = _find_by_name(inputs, _OBSERVATION_NAME)
        action = _find_by_name(outputs, _ACTION_NAME)
        self._states = [node for node in inputs if node is not self._observation]
        next_states = self._pair_states([node for node in outputs if node is not action])
        self._output_names = [node.name for node in (action, *next_states)]
        for node in inputs:
            if node.type not in _DTYPES:
                raise ValueError(f"{path.name}: input {node.name!r} is a {node.type}, not floats.")
        self.reset()

    def reset(self) -> None:
        """Start new episodes."""
        self._memories: list[dict[str, np.ndarray]] = []

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        size = np.shape(observations)[-1]
        *batch_shape, expected = self._observation.shape or (1, size)
        if isinstance(expected, int) and expected != size:
            raise ValueError(
                f"{self._name} takes observations of size {expected}, and this task's have size"
                f" {size}."
            )
        self._memories = self._memories or [self._make_memory() for _ in observations]
        # Each robot is run alone. A fixed batch is filled with copies of its observation.
        shape = (*_fix_dimensions(batch_shape), size)
        rows = np.asarray(observations, _DTYPES[self._observation.type])
        actions = []
        for row, memory in zip(rows, self._memories, strict=True):
            feed = {self._observation.name: np.broadcast_to(row, shape).copy()} | memory
            action, *states = self._session.run(self._output_names, feed)
            if math.prod(action.shape[:-1]) != math.prod(shape[:-1]):
                raise ValueError(
                    f"{self._name} maps an input of shape {shape} to an action of shape"
                    f" {action.shape}, so it needs more than one observation for each action."
                )
            memory.update(zip(list(memory), states, strict=True))
            actions.append(action.reshape(-1, action.shape[-1])[0])
        return np.array(actions, np.promote_types(rows.dtype, np.float32))

    def _make_memory(self) -> dict[str, np.ndarray]:
        return {
            state.name: np.zeros(_fix_dimensions(state.shape), _DTYPES[state.type])
            for state in self._states
        }

    def _pair_states(self, outputs: list[Any]) -> list[Any]:
        """Return the output that feeds each further input: by name, else in order, by shape."""
        paired: dict[str, Any] = {}
        for state in self._states:
            for output in outputs:
                if _get_stem(output.name) == _get_stem(state.name) and _has_same_shape(
                    state, output
                ):
                    paired[state.name] = output
        inputs_left = [state for state in self._states if state.name not in paired]
        outputs_left = [
            output
            for output in outputs
            if output not in paired.values()
            and not _NOT_MEMORY.search(output.name)
            and any(_has_same_shape(state, output) for state in inputs_left)
        ]
        if len(outputs_left) == len(inputs_left):
            for state, output in zip(inputs_left, outputs_left, strict=True):
                if _has_same_shape(state, output) and not _NOT_MEMORY.search(state.name):
                    paired[state.name] = output
        for state in self._states:
            if state.name not in paired:
                raise ValueError(
                    f"{self._name}: input {state.name!r} of shape {state.shape} is not the"
                    " observation, and no output is clearly its next value. If it is memory, name"
                    f" that output 'next_{state.name}'. Otherwise pass a function that feeds it."
                )
        return [paired[state.name] for state in self._states]


def _find_by_name(nodes: list[Any], pattern: re.Pattern[str]) -> Any:
    """Return the first node with such a name, else the first node."""
    named = (node for node in nodes if pattern.fullmatch(node.name))
    return next((node for node in named if not node.name.startswith(("next", "last"))), nodes[0])


def _get_stem(name: str) -> list[str]:
    """`h_in`, `h0`, `hn` and `next_h` have the same stem."""
    words = re.findall(r"[a-z]+|\d+", re.sub(r"^([hc])n$", r"\1", name.lower()))
    return [word for word in words if word not in _DIRECTION_WORDS]


def _has_same_shape(state: Any, output: Any) -> bool:
    if state.type != output.type or len(state.shape) != len(output.shape):
        return False
    sizes = zip(state.shape, output.shape, strict=True)
    return all(a == b for a, b in sizes if isinstance(a, int) and isinstance(b, int))


def _fix_dimensions(shape: list[Any]) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in shape]


def to_onnx(policy: Policy, conventions: dict[str, Any]) -> bytes:
    """The actor, from `observations` (batch, size) to clipped `actions`, in float32.

    With a history, it also maps `memory`, which is zero at an episode's start, to `next_memory`.
    """
    from onnx import TensorProto, helper, numpy_helper

    space, layers = policy.action_space, policy.actor_layers
    constants = {"low": space.low, "high": space.high}
    nodes, current, size = [], "observations", policy.observation_size
    takes, gives = {"observations": size}, {"actions": space.shape[0]}
    if past := (policy.settings.history - 1) * size:
        takes["memory"], gives["next_memory"], current = past, past, "history"
        cut = {"start": size, "end": size + past, "axis": 1}
        constants |= {name: np.array([number], np.int64) for name, number in cut.items()}
        nodes.append(helper.make_node("Concat", ["memory", "observations"], [current], axis=1))
        nodes.append(helper.make_node("Slice", [current, *cut], ["next_memory"]))
    for index, (weight, bias) in enumerate(layers):
        constants |= {f"weight{index}": weight, f"bias{index}": bias}
        inputs, current = [current, f"weight{index}", f"bias{index}"], f"linear{index}"
        nodes.append(helper.make_node("Gemm", inputs, [current], transB=1))
        if index < len(layers) - 1:
            inputs, current = [current], f"hidden{index}"
            nodes.append(helper.make_node(policy.settings.activation.title(), inputs, [current]))
    nodes.append(helper.make_node("Max", [current, "low"], ["raised"]))
    nodes.append(helper.make_node("Min", ["raised", "high"], ["actions"]))
    first, last = (
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", w]) for n, w in ends.items()]
        for ends in (takes, gives)
    )
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "policy", first, last, tensors)
    # An old operator set, so that the runtimes found on robots open it.
    opset = [helper.make_opsetid("", 13)]
    model = helper.make_model(graph, opset_imports=opset, ir_version=7)
    helper.set_model_props(model, {"drlib_conventions": json.dumps(conventions)})
    return model.SerializeToString()

"""PPO's arithmetic for tanh networks with Gaussian actions, compiled with Numba.

All kernels share this file because Numba's cache misses edits to callees in other files.

`weights` is one float32 vector: the log standard deviations, then each layer's matrix
(outputs x inputs) and bias. `layers` has a row (inputs, outputs, offset in `weights`) for each
layer of one network. All layers but the last end in tanh. With a shared trunk the critic has no
layers, and the value is the actor's last output.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32 as f32

# No reordering of sums: a kernel would round differently when new and when loaded from the cache.
# The flags that assume finite numbers stay off too.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "nsz"},
    "error_model": "numpy",
}
_HALF_LOG_2PI = f32(0.5 * np.log(2 * np.pi))
_BETA1, _BETA2, _ADAM_EPSILON = 0.9, 0.999, 1e-5  # As SB3 sets up Adam.
_TILE_ROWS, _TILE_COLUMNS = 4, 16
_SMALL = 128 * 64
"""For matrices with more entries than this, BLAS is as fast as our tiles."""


def _compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No writable cache directory: compile in every process.
        return numba.njit(**_OPTIONS)(function)


class Rollout(NamedTuple):
    """Float32 arrays with a row for each step."""

    observations: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray
    advantages: np.ndarray
    returns: np.ndarray


class Coefficients(NamedTuple):
    """SB3's settings of the same names, for one update."""

    learning_rate: float
    clip_range: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    normalize_advantage: bool


@_compiled
def tanh(x: f32) -> f32:
    """The rational approximation that Eigen and XLA use: float32 accuracy, and it vectorizes."""
    x = min(max(x, f32(-7.90531110763549805)), f32(7.90531110763549805))
    s = x * x
    p = f32(-2.76076847742355e-16) * s + f32(2.00018790482477e-13)
    p = p * s + f32(-8.60467152213735e-11)
    p = p * s + f32(5.12229709037114e-08)
    p = p * s + f32(1.48572235717979e-05)
    p = p * s + f32(6.37261928875436e-04)
    p = p * s + f32(4.89352455891786e-03)
    q = f32(1.19825839466702e-06) * s + f32(1.18534705686654e-04)
    q = q * s + f32(2.26843463243900e-03)
    q = q * s + f32(4.89352518554385e-03)
    return x * p / q


@intrinsic
def _multiply_tile(typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any) -> Any:
    """Fill one tile of `out = a @ b`, with its sums in vector registers.

    Numba has no vector type, so this is LLVM's. The rows of `b` and `out` must be contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, (row, column) = signature.args, values[3:]
        arrays = [context.make_array(kinds[n])(context, builder, values[n]) for n in range(3)]
        vector = ir.VectorType(ir.FloatType(), _TILE_COLUMNS)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), _TILE_COLUMNS), None)

        def element(n: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[n], arrays[n], index)

        def tile_row(n: int, index: Any) -> Any:
            return builder.bitcast(element(n, index, column), vector.as_pointer())

        # Past the end, a tile computes the last row again.
        last = builder.sub(builder.extract_value(arrays[0].shape, 0), row.type(1))
        rows = [builder.add(row, row.type(offset)) for offset in range(_TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", r, last), r, last) for r in rows]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(arrays[0].shape, 1)) as k:
            from_b = builder.load(tile_row(1, k.index), align=4)
            for index, total in zip(rows, sums, strict=True):
                from_a = builder.load(element(0, index, k.index))
                first = builder.insert_element(vector(None), from_a, row.type(0))
                term = builder.fmul(builder.shuffle_vector(first, first, zeros), from_b)
                builder.store(builder.fadd(builder.load(total), term), total)
        for index, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), tile_row(2, index), align=4)

    return numba.void(a, b, out, numba.intp, numba.intp), generate


@_compiled
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """`out = a @ b`. On small matrices BLAS spends a third of its time rearranging them."""
    rows, columns = out.shape
    if columns % _TILE_COLUMNS or b.size > _SMALL:
        np.dot(a, b, out)
        return
    contiguous = np.ascontiguousarray(b)
    for column in range(0, columns, _TILE_COLUMNS):
        for row in range(0, rows, _TILE_ROWS):
            _multiply_tile(a, contiguous, out, row, column)  # type: ignore[call-arg]


@_compiled
def _matrix_and_bias(vector: np.ndarray, layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inputs, outputs, start = layer[0], layer[1], layer[2]
    end = start + inputs * outputs
    return vector[start:end].reshape(outputs, inputs), vector[end : end + outputs]


@_compiled
def forward(weights: np.ndarray, layers: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
    """Return the inputs, then every layer's outputs."""
    outputs = [inputs]
    for index in range(len(layers)):
        matrix, bias = _matrix_and_bias(weights, layers[index])
        result = np.empty((len(inputs), len(bias)), f32)
        multiply(outputs[index], matrix.T, result)
        for row in range(len(result)):
            for unit in range(len(bias)):
                result[row, unit] += bias[unit]
        if index < len(layers) - 1:
            flat = result.reshape(-1)
            for i in range(len(flat)):
                flat[i] = tanh(flat[i])
        outputs.append(result)
    return outputs


@_compiled
def _backward(
    weights: np.ndarray,
    layers: np.ndarray,
    outputs: list[np.ndarray],
    delta: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Fill a network's part of `gradient`, given the loss's derivative by its last outputs."""
    for index in range(len(layers) - 1, -1, -1):
        matrix_gradient, bias_gradient = _matrix_and_bias(gradient, layers[index])
        multiply(delta.T, outputs[index], matrix_gradient)
        bias_gradient[:] = 0
        for row in range(len(delta)):
            for unit in range(len(bias_gradient)):
                bias_gradient[unit] += delta[row, unit]
        if index > 0:
            later, delta = delta, np.empty_like(outputs[index])
            multiply(later, _matrix_and_bias(weights, layers[index])[0], delta)
            flat, hidden = delta.reshape(-1), outputs[index].reshape(-1)
            for i in range(len(flat)):
                flat[i] *= f32(1) - hidden[i] * hidden[i]


@_compiled
def act(
    weights: np.ndarray,
    actor: np.ndarray,
    observations: np.ndarray,
    step: int,
    seen: np.ndarray,
    actions: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Copy observations to `seen[step]` and add the means to the noise in `actions[step]`.

    Return those actions, clipped to `bounds` (low, high).
    """
    inputs = seen[step]
    for robot in range(inputs.shape[0]):
        for i in range(inputs.shape[1]):
            inputs[robot, i] = observations[robot, i]
    means, clipped = forward(weights, actor, inputs)[-1], np.empty_like(actions[step])
    for robot in range(clipped.shape[0]):
        for i in range(clipped.shape[1]):
            actions[step, robot, i] += means[robot, i]
            clipped[robot, i] = min(max(actions[step, robot, i], bounds[0, i]), bounds[1, i])
    return clipped


@_compiled
def _policy_delta(
    log_std: np.ndarray,
    means: np.ndarray,
    rollout: Rollout,
    rows: np.ndarray,
    coefficients: Coefficients,
    log_std_gradient: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Fill in the clipped loss's derivative by `log_std`.

    Return that by the means, and the KL divergence from the policy that made the rollout.
    """
    size, width, kl = len(rows), len(log_std), 0.0
    shift, scale = 0.0, 1.0
    if coefficients.normalize_advantage and size > 1:
        for row in rows:
            shift += rollout.advantages[row] / size
        squares = 0.0
        for row in rows:
            squares += (rollout.advantages[row] - shift) ** 2
        scale = np.sqrt(squares / (size - 1)) + 1e-8
    inverse_std = np.exp(-log_std)
    log_std_gradient[:] = -coefficients.ent_coef
    delta = np.empty_like(means)
    for i, row in enumerate(rows):
        log_prob = f32(0)
        for j in range(width):
            delta[i, j] = (rollout.actions[row, j] - means[i, j]) * inverse_std[j]
            log_prob -= f32(0.5) * delta[i, j] * delta[i, j] + log_std[j] + _HALF_LOG_2PI
        ratio = np.exp(log_prob - rollout.log_probs[row])
        kl += (ratio - 1 - (log_prob - rollout.log_probs[row])) / size
        advantage = (rollout.advantages[row] - shift) / scale
        clipped = (ratio - 1 if advantage > 0 else 1 - ratio) > coefficients.clip_range
        by_log_prob = f32(0 if clipped else -advantage * ratio / size)
        for j in range(width):
            log_std_gradient[j] += by_log_prob * (delta[i, j] * delta[i, j] - f32(1))
            delta[i, j] *= by_log_prob * inverse_std[j]
    return delta, kl


@_compiled
def _adam(
    weights: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    step: int,
    coefficients: Coefficients,
) -> None:
    """Clip the gradient's norm and take Adam's step number `step`."""
    norm = np.sqrt(np.dot(gradient, gradient))
    clip = f32(min(coefficients.max_grad_norm / (norm + 1e-6), 1.0))
    rate = f32(coefficients.learning_rate / (1 - _BETA1**step))
    correction = f32(1 / np.sqrt(1 - _BETA2**step))
    first, second = moments[0], moments[1]
    for i in range(len(weights)):
        clipped = clip * gradient[i]
        mean = f32(_BETA1) * first[i] + f32(1 - _BETA1) * clipped
        square = f32(_BETA2) * second[i] + f32(1 - _BETA2) * clipped * clipped
        first[i], second[i] = mean, square
        weights[i] -= rate * mean / (np.sqrt(square) * correction + f32(_ADAM_EPSILON))


@_compiled
def update(
    weights: np.ndarray,
    actor: np.ndarray,
    critic: np.ndarray,
    moments: np.ndarray,
    adam_steps: int,
    rollout: Rollout,
    orders: np.ndarray,
    batch_size: int,
    coefficients: Coefficients,
) -> tuple[int, float]:
    """Do what `PPO.train` does, with an epoch for each row of `orders`.

    Return `adam_steps`, and the mean KL divergence in the last epoch.
    """
    gradient = np.empty_like(weights)
    width = rollout.actions.shape[1]
    starts = range(0, orders.shape[1], batch_size)
    for order in orders:
        mean_kl = 0.0
        for start in starts:
            rows = order[start : start + batch_size]
            inputs = np.empty((len(rows), rollout.observations.shape[1]), f32)
            for i, row in enumerate(rows):
                for j in range(inputs.shape[1]):
                    inputs[i, j] = rollout.observations[row, j]

            outputs = forward(weights, actor, inputs)
            delta, kl = _policy_delta(
                weights[:width], outputs[-1], rollout, rows, coefficients, gradient[:width]
            )
            mean_kl += kl / len(starts)
            valuer = actor
            if len(critic):
                _backward(weights, actor, outputs, delta, gradient)
                valuer, outputs = critic, forward(weights, critic, inputs)
                delta = np.empty_like(outputs[-1])
            for i, row in enumerate(rows):
                error = outputs[-1][i, -1] - rollout.returns[row]
                delta[i, -1] = 2 * coefficients.vf_coef * error / len(rows)
            _backward(weights, valuer, outputs, delta, gradient)

            adam_steps += 1
            _adam(weights, gradient, moments, adam_steps, coefficients)
    return adam_steps, mean_kl

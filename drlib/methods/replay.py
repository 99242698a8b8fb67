"""Simulating recorded actions, through a task's own action path."""

import numpy as np

from drlib.tasks.registry import find_task
from drlib.tasks.task import Robots, Task


def replay_actions(
    task: str | Task | Robots,
    initial_states: np.ndarray,
    actions: np.ndarray,
    *,
    previous_actions: np.ndarray | None = None,
    draws: np.ndarray | None = None,
) -> np.ndarray:
    """Simulate recorded actions open loop, without pushes.

    Args:
        task: The task whose action scaling, latency and engine apply, or a batch of its robots
            to reuse, with one for each window.
        initial_states: qpos and qvel, shape (window_count, nq + nv). With shape
            (window_count, step_count, nq + nv), every step starts from its own state, and only
            what the actuators and the action path remember carries over.
        actions: Shape (window_count, step_count, action_size).
        previous_actions: Those before each window, which latency may still deliver. Shape
            (window_count, any, action_size).
        draws: For a batch that randomizes parameters: their values, shape
            (window_count, parameter_count).

    Returns:
        The state after each step, shape (window_count, step_count, nq + nv). It is NaN from the
        step at which a window's simulation diverges.
    """
    states, actions = np.asarray(initial_states, float), np.asarray(actions)
    nominal = task.task if isinstance(task, Robots) else find_task(task)
    _check_shapes(nominal, states, actions)
    window_count, step_count, _ = actions.shape
    robots = task if isinstance(task, Robots) else None
    robots = robots or nominal.robots(window_count, np.random.default_rng(0), None)
    robots.reset(draws=draws)
    if previous_actions is not None:
        for earlier in np.swapaxes(previous_actions, 0, 1):
            robots.disturbances.apply_latency(earlier)
    states, nq = states.reshape(window_count, -1, states.shape[-1]), nominal.model().nq
    reached = np.empty((window_count, step_count, states.shape[-1]))
    first_diverged = np.full(window_count, step_count)
    for step in range(step_count):
        if step < states.shape[1]:
            robots.set_state(states[:, step, :nq], states[:, step, nq:])
        _, diverged = robots.simulate_step(actions[:, step])
        reached[:, step] = read_states(robots)
        if diverged is not None:
            first_diverged[diverged] = np.minimum(first_diverged[diverged], step)
    reached[np.arange(step_count) >= first_diverged[:, None]] = np.nan
    return reached


def read_states(robots: Robots) -> np.ndarray:
    """Return each robot's qpos and qvel, shape (robot_count, nq + nv)."""
    return np.concatenate((robots.engine.qpos, robots.engine.qvel), axis=1)


def _check_shapes(task: Task, states: np.ndarray, actions: np.ndarray) -> None:
    action_size, state_size = task.spaces()[1].shape[0], task.model().nq + task.model().nv
    if actions.ndim != 3 or actions.shape[2] != action_size or not actions.size:
        raise ValueError(
            f"actions must have shape (window_count, step_count, {action_size}),"
            f" not {actions.shape}."
        )
    shapes = [(*actions.shape[:axes], state_size) for axes in (1, 2)]
    if states.shape not in shapes:
        raise ValueError(
            f"initial_states must have shape {shapes[0]} or {shapes[1]}, not {states.shape}."
        )

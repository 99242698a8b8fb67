"""A planar robot from the side, drawn from its model. This needs no OpenGL."""

from collections.abc import Iterator

import mujoco
import numpy as np
from matplotlib.axes import Axes
from PIL import Image, ImageDraw

from drlib.learning.evaluation import moves
from drlib.learning.run import Run
from drlib.report import plots
from drlib.seeding import Stream, generator
from drlib.tasks.task import Task

_COLOURS = (
    plots.VERMILION,
    plots.BLUE,
    plots.SKY,
    plots.GREEN,
    plots.ORANGE,
    plots.PURPLE,
    plots.GREY,
)
_TURN = np.linspace(0, 2 * np.pi, 24)[:, None]
_ROUND = (mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_SPHERE)


def episode(run: Run, task: Task) -> np.ndarray:
    """The positions throughout the test episode with seed 0, (steps + 1, nq)."""
    robots = task.robots(1, generator(0, Stream.EVALUATION), None)
    steps, qpos = moves(run.require_policy(), robots, robots.reset()), robots.engine.qpos
    return np.array([qpos[0].copy(), *(qpos[0].copy() for _ in steps)])


def draw_poses(ax: Axes, task: Task, poses: np.ndarray, labels: list[str] | None = None) -> None:
    """Draw the robot at each of (poses, nq) positions. `labels` has one for each body."""
    unlabelled = dict(enumerate(labels or []))
    for qpos in poses:
        for body, outline in _outlines(task, qpos):
            label = unlabelled.pop(body, None)
            ax.fill(
                *outline.T, color=_COLOURS[body % len(_COLOURS)], ec="white", lw=0.5, label=label
            )
    ax.axhline(0, color="black", lw=1)
    ax.set(aspect="equal", xlabel="Distance (m)", ylabel="Height (m)")
    ax.grid(False)


def draw_episode(ax: Axes, run: Run, task: Task) -> None:
    """Draw `episode` at every twentieth of the time limit, and at its end."""
    positions = episode(run, task)
    draw_poses(ax, task, np.vstack((positions[:: max(1, task.horizon // 20)], positions[-1])))


def film(run: Run, task: Task, frames: int) -> list[np.ndarray]:
    """Pictures of `episode` over the whole time limit. After a fall, the last one stays."""
    positions, (width, height), scale = episode(run, task), (600, 500), 220
    pictures = []
    for step in np.linspace(0, task.horizon, frames, endpoint=False, dtype=int):
        outlines = list(_outlines(task, positions[min(step, len(positions) - 1)]))
        origin = np.array([width / 2 - scale * outlines[0][1][:, 0].mean(), height - 50])
        picture = Image.new("RGB", (width, height), "white")
        pen = ImageDraw.Draw(picture)
        pen.line((0, origin[1], width, origin[1]), "black", 3)
        for metre in range(int(-origin[0] / scale), int((width - origin[0]) / scale) + 2):
            pen.text(
                (origin[0] + scale * metre, origin[1] + 8),
                f"{metre} m",
                "black",
                anchor="ma",
                font_size=24,
            )
        for body, outline in outlines:
            corners = (origin + scale * outline * (1, -1)).ravel().tolist()
            pen.polygon(corners, _COLOURS[body % len(_COLOURS)])
        pictures.append(np.asarray(picture.reduce(2)))  # Drawn at twice the size, to be smooth.
    return pictures


def _outlines(task: Task, qpos: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each capsule's body, counted from 0, and its (x, z) outline."""
    model = task.model()
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_kinematics(model, data)
    for geom in np.flatnonzero(np.isin(model.geom_type, _ROUND) & (model.geom_bodyid > 0)):
        radius, half_length = model.geom_size[geom, :2]
        centre, axis = data.geom_xpos[geom, ::2], data.geom_xmat[geom].reshape(3, 3)[::2, 2]
        rim = np.cos(_TURN) * axis + np.sin(_TURN) * axis[::-1] * (1, -1)
        ends = half_length * np.sign(np.cos(_TURN)) * axis
        yield model.geom_bodyid[geom] - 1, centre + radius * rim + ends

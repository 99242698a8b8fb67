"""Train a robot of your own in PhysX, and test it in both engines."""

from pathlib import Path

import drlib

robot = drlib.Robot(
    Path(__file__).with_name("strider.xml"),
    pose={
        "*_splay": 0,
        "fore_*_swing": 0.7,
        "fore_*_knee": -1.3,
        "hind_*_swing": -0.7,
        "hind_*_knee": 1.3,
    },
    stiffness=50,
    damping=1.2,
    feet=["*_hoof"],
)
tasks = {engine: drlib.Walking(robot=robot, engine=engine) for engine in ("physx", "mujoco")}

if __name__ == "__main__":
    run = drlib.train(tasks["physx"], steps=4_000_000, episodes=0, selection="last")
    for engine, task in tasks.items():
        means = drlib.evaluate(run, task).mean()
        print(engine, means[["fell", "velocity_error", "foot_clearance"]].round(3).to_dict())
    run.save("strider.onnx")

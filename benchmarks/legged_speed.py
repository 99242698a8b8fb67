"""Legged training on one core: its speed beside bare PhysX, and the minutes until a robot walks."""

import argparse
import time

import pandas as pd

import drlib
from drlib.engines import physx_engine
from drlib.learning.ppo import Learner
from drlib.learning.provenance import provenance
from drlib.learning.threads import one_thread
from drlib.report.legged_study import RANDOMIZATIONS, walks


class TimedScene:
    """Stands in for a scene, and adds up the time inside PhysX's own step."""

    def __init__(self, engine: physx_engine.PhysxEngine):
        self._system, self.physx_system, self.seconds = engine._scene.physx_system, self, 0.0
        self._scene, engine._scene = engine._scene, self

    def step(self):
        started = time.perf_counter()
        self._system.step()
        self.seconds += time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robot", choices=["Go2", "H1_2"], default="Go2")
    parser.add_argument("--steps", type=int, default=4_000_000, help="give up after this many")
    parser.add_argument("--every", type=int, default=250_000, help="steps between tests")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--randomize", action="store_true", help="as the paper does")
    arguments = parser.parse_args()
    task = drlib.Walking(robot=arguments.robot)
    randomize = RANDOMIZATIONS["DR" if arguments.randomize else "no DR"]
    experiment = drlib.Experiment(task, randomize, arguments.steps, arguments.seed)
    print(f"{arguments.robot} on {provenance()['processor']}. Tests and compiling are not timed.")
    with one_thread():
        Learner(experiment, 0, {}).iterate()
        learner, step, seconds = Learner(experiment, 0, {}), 0, 0.0
        scene = TimedScene(learner.env.robots.engine)
        for stop in range(arguments.every, arguments.steps + 1, arguments.every):
            started = time.perf_counter()
            while step < stop:
                step = learner.iterate()
            seconds += time.perf_counter() - started
            test = drlib.evaluate(learner.policy(), task, episodes=50).mean()
            test = test.rename({"fell": "fall_rate"})
            row = {
                "steps": step,
                "minutes": seconds / 60,
                "µs a step": 1e6 * seconds / step,
                "share of bare PhysX": scene.seconds / seconds,
                **test[["fall_rate", "velocity_error", "foot_clearance", "base_height"]],
            }
            table = pd.DataFrame([row]).round(3)
            print(
                table.to_string(index=False, header=stop == arguments.every, col_space=20),
                flush=True,
            )
            if walks(arguments.robot, test):
                print(f"It walks after {seconds / 60:.1f} minutes.")
                return
    print("It does not walk yet.")


if __name__ == "__main__":
    main()

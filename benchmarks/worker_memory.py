"""The resident memory of one worker after each of many short PhysX trainings."""

import argparse
import tempfile

import psutil

import drlib


class TrainingSequence:
    """A job for `run_all` that trains one experiment at a time, and then reads the worker's RSS."""

    def __init__(self, experiments):
        self.experiments = experiments

    def planned(self, store):
        return self.experiments

    def rounds(self, store):
        megabytes = []
        for experiment in self.experiments:
            yield [experiment]
            sizes = [child.memory_info().rss for child in psutil.Process().children(recursive=True)]
            megabytes.append(round(max(sizes) / 1e6))
        return megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainings", type=int, default=40)
    parser.add_argument("--terrain", type=float, default=0.0)
    arguments = parser.parse_args()
    task = drlib.Walking(robot="Go2", terrain=arguments.terrain)
    experiments = [
        drlib.Experiment(task, steps=3072, seed=seed, episodes=2)
        for seed in range(arguments.trainings)
    ]
    with tempfile.TemporaryDirectory() as store:
        (megabytes,) = drlib.run_all([TrainingSequence(experiments)], store, 1, progress=False)
    print("MB after each training:", *megabytes)


if __name__ == "__main__":
    main()

"""Speed-up and memory of workers, through `drlib.run_all`. Run it on an idle Unix machine."""

import argparse
import resource
import sys
import tempfile
import time

import drlib
from drlib.report.hopper_study import Problem


def seconds(experiments, workers):
    """Everything counts: starting processes, selection, scoring and storing."""
    with tempfile.TemporaryDirectory() as store:
        started = time.perf_counter()
        drlib.run_all(experiments, store, workers, progress=False)
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    paper = Problem()
    seconds([paper.transfer(steps=1, episodes=1)], 1)  # Compiles, if this install has not yet.
    experiments = [
        paper.transfer(paper.within_share(0.5), steps=arguments.steps, seed=seed)
        for seed in range(arguments.workers)
    ]
    one, many = (seconds(experiments, workers) for workers in (1, arguments.workers))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{len(experiments)} runs of {arguments.steps} steps")
    print(f"1 worker: {one:.1f} s. {arguments.workers} workers: {many:.1f} s, {one / many:.2f}x.")
    print(f"Largest worker: {peak / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):.0f} MB")


if __name__ == "__main__":
    main()

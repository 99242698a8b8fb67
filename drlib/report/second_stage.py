"""Train the Hopper runs of the second stage: `python -m drlib.report.second_stage`.

docs/claims.md has the plan. The command resumes, since finished runs are stored in results/.
"""

from drlib.learning.experiment import Experiment
from drlib.report.protocol import find_root
from drlib.report.registered import make_registered_jobs
from drlib.runs.parallel import run_all

SEED_COUNTS = {
    "source": 40,
    "target": 40,
    "p = 0.1": 40,
    "p = 0.95": 40,
    "Δm = 1": 60,
    "Δm = 5": 60,
    "Δm = 10": 60,
    "uniform": 12,
    "Gaussian": 10,
}
"""By condition. A seed of `uniform` or `Gaussian` is one BayRn search."""


def main() -> None:
    root = find_root()
    jobs = make_registered_jobs(root, {"seeds": max(SEED_COUNTS.values())})
    labels = [(name, seed) for name, seed in jobs if seed < SEED_COUNTS.get(name, 0)]
    planned = [jobs[label] for label in sorted(labels, key=lambda label: label[1])]
    # `run_all` would put the searches first, and single runs decide more claims for their cost.
    run_all([job for job in planned if isinstance(job, Experiment)], root / "results")
    run_all(planned, root / "results")


if __name__ == "__main__":
    main()

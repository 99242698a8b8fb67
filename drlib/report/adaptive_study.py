"""Notebook 07's gaps, and the jobs that develop and compare the methods on them."""

from collections.abc import Sequence

from drlib import checks
from drlib.report.adaptive_settings import BODIES, CHOSEN, VARIANTS, Variant
from drlib.report.hopper_study import Problem
from drlib.runs.parallel import Job

GAPS = {
    "paper": {"torso.added_mass": -1.0},
    "heavy_torso": {"torso.added_mass": 3.0},
    "light_rotors": {"*.armature": 0.7},
    "lighter_torso": {"torso.added_mass": -1.5},
    "low_gravity": {"world.gravity": 8.3},
}
"""How each source differs from the one target."""
FOR_DEVELOPMENT = ("lighter_torso", "low_gravity")
"""The only gaps on which settings may be tried out. They have seeds of their own."""
FIRST_DEVELOPMENT_SEED = 100

Jobs = dict[tuple[str, str, str, int], Job]


def problem(gap: str, steps: int, episodes: int) -> Problem:
    """The problem with one of `GAPS`."""
    checks.choice("A gap", gap, list(GAPS))
    return Problem(gap=GAPS[gap], bodies=BODIES, steps=steps, episodes=episodes)


def seeds_of(gap: str, count: int) -> range:
    """The training seeds of a gap."""
    first = FIRST_DEVELOPMENT_SEED if gap in FOR_DEVELOPMENT else 0
    return range(first, first + count)


def _variants(entry: str) -> dict[str, Variant]:
    method, _, track = str(entry).partition("/")
    methods, tracks = map(dict.fromkeys, zip(*(e.split("/") for e in VARIANTS), strict=True))
    checks.choice("A method", method, list(methods))
    checks.choice(f"The track after {method}/", track, list(tracks))
    return VARIANTS[entry]


def method_jobs(
    entries: Sequence[str], gap: str, seeds: int, searches: int, steps: int, episodes: int
) -> Jobs:
    """The jobs of entries such as `dropo/wide`, by (gap, method, track, seed)."""
    jobs, posed = {}, problem(gap, steps, episodes)
    for entry in entries:
        variants = _variants(entry)
        variant = variants[CHOSEN.get(entry, next(iter(variants)))]
        method, track = entry.split("/")
        for seed in seeds_of(gap, searches if method == "warm_bayrn" else seeds):
            jobs[gap, method, track, seed] = variant(posed, seed)
    return jobs


def development_jobs(entries: Sequence[str], seeds: int, steps: int, episodes: int) -> Jobs:
    """Every variant of these entries, and no DR, by (gap, entry, variant, seed)."""
    jobs: Jobs = {}
    for gap in FOR_DEVELOPMENT if entries else ():
        posed = problem(gap, steps, episodes)
        for seed in seeds_of(gap, seeds):
            jobs[gap, "no_dr", "", seed] = posed.transfer(seed=seed)
            for entry in entries:
                for name, variant in _variants(entry).items():
                    jobs[gap, entry, name, seed] = variant(posed, seed)
    return jobs

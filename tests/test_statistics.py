import numpy as np
import pandas as pd
import pytest

from drlib.report.claims import Claim, Seed
from drlib.report.statistics import difference, mean_interval, over_seeds, share_closed


def test_interval_is_students_t_and_one_seed_has_none():
    table = pd.DataFrame({"condition": list("aaab"), "return": [1.0, 2.0, 6.0, 5.0]})
    summary = over_seeds(table, "condition")
    margin = 4.302653 * np.sqrt(7 / 3)  # From a table of t with 2 degrees of freedom.
    assert summary.loc["a"].tolist() == pytest.approx([3, 3, 3 - margin, 3 + margin])
    assert summary.loc["b"].tolist() == pytest.approx([1, 5, np.nan, np.nan], nan_ok=True)


def test_welchs_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    intervals = [difference(rng.normal(2, 5, 5), rng.normal(0, 1, 10)) for _ in range(1000)]
    assert np.mean([low < 2 < high for _, low, high in intervals]) == pytest.approx(0.95, abs=0.02)
    assert difference([3.0], [1.0, 2.0]) == pytest.approx((1.5, np.nan, np.nan), nan_ok=True)


@pytest.mark.parametrize("share", [0.1, 0.95])
def test_the_share_closed_is_covered_95_times_in_100_with_noisy_bounds(share):
    rng = np.random.default_rng(0)
    groups = [(800 + 800 * share, 100, 5), (800, 300, 10), (1600, 200, 10)]
    intervals = [share_closed(*(rng.normal(*group) for group in groups)) for _ in range(600)]
    covered = np.mean([low < share < high for _, low, high in intervals])
    assert covered == pytest.approx(0.95, abs=0.025)


def test_the_share_closed_with_exact_bounds_a_doubtful_gap_and_none():
    returns = pd.Series([3.0, 4.0, 8.0])
    students = (np.array(mean_interval(returns)) - 2) / 8
    assert share_closed(returns, [2, 2], [10, 10]) == pytest.approx(students)
    assert share_closed(returns, [0, 4], [5, 15]) == (3 / 8, -np.inf, np.inf)
    assert share_closed([5], [1, 3], [9, 11]) == pytest.approx((3 / 8, np.nan, np.nan), nan_ok=True)
    assert np.isnan(share_closed(returns, [5, 6], [4, 5])).all()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0.7] * 6, None),
        ([0.1 + 0.2, 0.3] * 3, [0.0] * 6),
        ([1.0, 1.1, 1.2, np.nan, np.nan], None),
        ([1.0, 1.1, 1.2, 1.3, 1.4], [0.0, 0.1, np.nan, np.nan, np.nan]),
    ],
    ids=["equal seeds", "rounding", "NaN seeds", "NaN seeds on one side"],
)
def test_no_verdict_from_rounding_or_missing_seeds(first, second):
    sides = [side and [Seed(value, ()) for value in side] for side in (first, second)]
    assert Claim("", "", np.nan, *sides).judge()["verdict"] == "undecided"

"""The numbers in the Hopper paper's tables and figures. Each return is one training seed's.

From S. Borella, F. C. Udrea and M. Zulian, "Analysis of Sim-to-Real strategies with Domain
Randomization techniques", and the results in github.com/SimoneBorella/robot-learning (MIT).
"""

import pandas as pd

RETURNS = {
    ("source", "training"): 1619.7,
    ("source", "target"): 1019.2,
    ("target", "target"): 1645.0,
    ("p = 0.1", "training"): 1705.6,
    ("p = 0.1", "target"): 722.1,
    ("p = 0.5", "training"): 1512.7,
    ("p = 0.5", "target"): 1207.8,
    ("p = 0.95", "training"): 1478.9,
    ("p = 0.95", "target"): 1644.4,
    ("Δm = 1", "training"): 1511.6,
    ("Δm = 1", "target"): 1309.3,
    ("Δm = 5", "training"): 1089.5,
    ("Δm = 5", "target"): 1038.9,
    ("Δm = 10", "training"): 895.3,
    ("Δm = 10", "target"): 1175.4,
}
"""Table III, Figures 7 and 8, by training condition and the domain tested on."""

BOUNDS = RETURNS["source", "target"], RETURNS["target", "target"]

HEATMAP = pd.DataFrame.from_dict(
    {
        0.5: [344, 522, 276, 472, 467, 531],
        0.75: [426, 524, 666, 664, 486, 425],
        0.9: [486, 442, 770, 347, 980, 347],
        0.99: [969, 1720, 427, 1673, 1247, 1449],
    },
    orient="index",
    columns=["0.003", "0.0003", "3e-05", "exp", "linear", "step"],
)
"""Figure 5: return in the source, by discount and learning rate."""

REPEATS = {"0.0003": [1751, 1698, 1746, 1636, 1717], "exp": [1776, 1723, 1698, 1708, 1707]}
"""The returns in the source of the runs in Figure 6."""

UNIFORM_TOP = pd.DataFrame(
    [
        [2.51, 2.367, 0.708, 1714.3, 50.3],
        [3.427, 0.541, 2.327, 1700.5, 144.9],
        [2.998, 4.931, 0.986, 1646.2, 85.7],
        [1.13, 1.713, 2.643, 1627.5, 172.1],
        [4.708, 1.851, 0.64, 1625.2, 50.8],
    ],
    columns=["Δm thigh", "Δm leg", "Δm foot", "return", "std"],
)
"""Table IV. The column that it calls a variance is a standard deviation."""

GAUSSIAN_TOP = pd.DataFrame(
    [
        [5.123, 2.113, 4.416, 1.471, 3.838, 4.753, 1723.0, 137.7],
        [5.264, 1.828, 4.563, 1.604, 3.62, 4.574, 1709.9, 69.1],
        [5.347, 1.77, 4.402, 1.954, 3.594, 4.411, 1703.0, 33.2],
        [5.351, 1.926, 4.408, 1.746, 3.717, 4.608, 1658.0, 63.9],
        [5.227, 1.802, 4.422, 1.775, 3.543, 4.673, 1641.3, 9.1],
    ],
    columns=["μ thigh", "μ leg", "μ foot", "σ² thigh", "σ² leg", "σ² foot", "return", "std"],
)
"""Table V. The columns that it calls σ are variances."""

INITIAL_TRIALS = 5
"""Each search starts with this many random trials."""

UNIFORM_TRIALS = [
    1325, 969, 1646, 1139, 1370, 786, 1000, 1006, 1360, 1473, 1218, 1552, 966, 1069, 910, 1004,
    882, 1518, 1076, 1362, 1700, 1083, 1396, 1282, 898, 813, 1525, 1625, 1512, 1163, 1462, 916,
    1160, 1611, 1714, 1041, 1096, 1589, 1620, 1384, 1322, 1047, 1171, 1444, 1538, 1628, 1582,
    1250, 1021, 1113, 925, 1093, 1008, 787,
]  # fmt: skip
"""Figure 9: each trial's return on the target."""

GAUSSIAN_TRIALS = [
    640, 641, 228, 1723, 879, 1509, 692, 1658, 1703, 1637, 1116, 959, 864, 1374, 1250, 1146, 539,
    725, 1622, 1710, 1285, 1562, 1641, 692, 854, 800, 547, 480, 800, 1499, 1195,
]  # fmt: skip
"""Figure 10, likewise."""

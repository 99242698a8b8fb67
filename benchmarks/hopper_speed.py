"""Training speed on one core, beside SB3, SBX and bare physics. Run it on an idle Linux machine.

SBX and EnvPool are optional: pip install -e ".[benchmark]".
"""

import argparse
import os
from importlib.util import find_spec

import contenders
import pandas as pd
from loky import ProcessPoolExecutor

from drlib.learning.provenance import provenance

# Each contender, and the least that our speed should be as a multiple of its speed.
AIMS = {"ours": None, "bare_physics": 0.75, "sb3": 8, "sb3_batched": 5, "sbx_envpool": 2.5}


def in_a_new_process(name, steps):
    with ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": "1"}) as process:
        return process.submit(getattr(contenders, name), steps).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"from {', '.join(list(AIMS)[1:])} (default: all)")
    parser.add_argument("--rollouts", type=int, default=50, help="of 2048 steps each")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = ["ours", *arguments.names] if arguments.names else list(AIMS)
    if "sbx_envpool" in names and not (find_spec("sbx") and find_spec("envpool")):
        print("Leaving out sbx_envpool: the benchmark extra is not installed.")
        names.remove("sbx_envpool")

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    steps = arguments.rollouts * contenders.ROLLOUT
    seconds = pd.DataFrame(
        [{name: in_a_new_process(name, steps) for name in names} for _ in range(arguments.rounds)]
    )
    ratios = seconds.div(seconds["ours"], axis=0)  # Within a round, so that drift cancels.
    table = {
        "µs a step": 1e6 * seconds.median() / steps,
        "our speed / its": ratios.median(),
        "lowest": ratios.min(),
        "highest": ratios.max(),
        "aim": pd.Series(AIMS)[names],
    }
    print(f"{provenance()['processor']}, one core, {steps} steps, {arguments.rounds} rounds")
    print(pd.DataFrame(table).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()

"""The whole cluster at scale, as `berth up` runs it. Exits with 1 if a target is missed."""

import argparse
import os
import sys
import tempfile

from benchmarks.scale import backlog, churn, deployment, idle, limit

MEASUREMENTS = {"deployment": deployment, "limit": limit, "churn": churn, "idle": idle, "backlog": backlog}


def positive(kind):
    def number(text):
        if not 0 < (value := kind(text)) < float("inf"):
            raise ValueError(text)
        return value

    number.__name__ = f"positive {kind.__name__}"
    return number


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(MEASUREMENTS)}. Default: all"
    )
    for flag, kind, default, meaning in (
        ("--nodes", int, 5000, "simulated nodes"),
        ("--replicas", int, 10_000, "deployment: the size that it is scaled to"),
        ("--pods", int, 150_000, "limit: pods in the full cluster"),
        ("--minutes", float, 20, "churn: how long it lasts"),
        ("--rate", int, 200, "churn: pods created, and deleted, each second"),
        ("--idle-seconds", float, 60, "idle: how long etcd is watched"),
        ("--backlog", int, 10_000, "backlog: pods of 20 CPU, of which each node takes one"),
    ):
        parser.add_argument(
            flag, type=positive(kind), default=default, metavar="N", help=f"{meaning} ({default})"
        )
    parser.add_argument("--ha", action="store_true", help="run the large clusters with `berth up --ha`")
    flags = parser.parse_args()
    if unknown := [name for name in flags.names if name not in MEASUREMENTS]:
        parser.error(f"there is no {unknown[0]}: choose from {', '.join(MEASUREMENTS)}")
    return flags


def main():
    flags, all_met = parse(), True
    with tempfile.TemporaryDirectory(prefix="berth-bytecode-") as bytecode:
        # An installed Berth does not compile its sources at each start.
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        for name in flags.names or MEASUREMENTS:
            for table in MEASUREMENTS[name].measure(flags):
                print(table, end="\n\n", flush=True)
                all_met &= table.all_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())

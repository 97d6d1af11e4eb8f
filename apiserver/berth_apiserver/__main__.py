"""Runs one API server."""

import argparse
from pathlib import Path

from berth import service
from berth.connection import Connection
from berth.node_health import DEFAULT_TOLERATION_SECONDS
from berth_apiserver.expiry import EVENT_SECONDS
from berth_apiserver.server import Periods, serve
from berth_apiserver.store.store import COMPACT_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_apiserver", description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:6460", help="the address to serve at")
    parser.add_argument("--ca", type=Path, required=True, help="the CA whose clients are let in")
    parser.add_argument("--certificate", type=Path, required=True)
    parser.add_argument("--key", type=Path, required=True)
    parser.add_argument("--etcd", type=Path, required=True, help="a connection file for etcd")
    for flag, default, meaning in (
        ("--compact-seconds", COMPACT_SECONDS, "how much history etcd keeps, at least"),
        ("--event-seconds", EVENT_SECONDS, "how long Events are kept"),
        ("--toleration-seconds", DEFAULT_TOLERATION_SECONDS, "how long new pods stay on a lost node"),
    ):
        parser.add_argument(flag, type=int, default=default, help=f"{meaning} (default: {default})")
    flags = parser.parse_args()
    periods = Periods(flags.compact_seconds, flags.event_seconds, flags.toleration_seconds)
    if min(periods.compaction, periods.events) < 1 or periods.toleration < 0:
        parser.error("periods must be 1 s or more, and --toleration-seconds 0 or more")
    identity = Connection((flags.listen,), flags.ca, flags.certificate, flags.key)
    service.run(lambda: serve(identity, Connection.load(flags.etcd), periods))


if __name__ == "__main__":
    main()

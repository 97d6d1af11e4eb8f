"""Runs one API server."""

import argparse
from pathlib import Path

from berth import service
from berth.connection import Connection
from berth_apiserver.expiry import EVENT_SECONDS
from berth_apiserver.server import serve
from berth_apiserver.store.store import COMPACT_SECONDS


def seconds(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_apiserver", description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:6460", help="the address to serve at")
    parser.add_argument("--ca", type=Path, required=True, help="the CA whose clients are let in")
    parser.add_argument("--certificate", type=Path, required=True)
    parser.add_argument("--key", type=Path, required=True)
    parser.add_argument("--etcd", type=Path, required=True, help="a connection file for etcd")
    parser.add_argument(
        "--compact-seconds", type=seconds, default=COMPACT_SECONDS, help="etcd's history kept"
    )
    parser.add_argument("--event-seconds", type=seconds, default=EVENT_SECONDS, help="how long Events live")
    flags = parser.parse_args()
    identity = Connection((flags.listen,), flags.ca, flags.certificate, flags.key)
    service.run(
        lambda: serve(identity, Connection.load(flags.etcd), flags.compact_seconds, flags.event_seconds)
    )


if __name__ == "__main__":
    main()

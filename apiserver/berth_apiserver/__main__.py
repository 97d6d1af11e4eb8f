"""Runs one API server."""

import argparse
from pathlib import Path

from berth import service
from berth.connection import Connection
from berth_apiserver.server import serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_apiserver", description=__doc__)
    parser.add_argument("--listen", default="127.0.0.1:6460", help="the address to serve at")
    parser.add_argument("--ca", type=Path, required=True, help="the CA whose clients are let in")
    parser.add_argument("--certificate", type=Path, required=True)
    parser.add_argument("--key", type=Path, required=True)
    parser.add_argument("--etcd", type=Path, required=True, help="a connection file for etcd")
    flags = parser.parse_args()
    identity = Connection((flags.listen,), flags.ca, flags.certificate, flags.key)
    service.run(lambda: serve(identity, Connection.load(flags.etcd)))


if __name__ == "__main__":
    main()

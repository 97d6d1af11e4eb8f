"""`python -m berth_scheduler`: run one scheduler replica."""

import argparse
from pathlib import Path

from berth import Connection, service
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.service.replica import serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_scheduler", description="Place pending pods on nodes.")
    parser.add_argument("--connection", type=Path, required=True, metavar="FILE", help="how to reach the API")
    parser.add_argument("--name", required=True, help="this replica's name, shown while it leads")
    options = parser.parse_args()
    service.run(lambda: serve(Connection.load(options.connection), options.name, DEFAULT_PROFILE))


if __name__ == "__main__":
    main()

"""`python -m berth_scheduler`: run one scheduler replica."""

import argparse
from pathlib import Path

from berth import Connection, service
from berth_scheduler import config
from berth_scheduler.service.replica import serve


def main() -> None:
    parser = argparse.ArgumentParser(prog="berth_scheduler", description="Place pending pods on nodes.")
    parser.add_argument("--connection", type=Path, required=True, metavar="FILE", help="how to reach the API")
    parser.add_argument("--name", required=True, help="this replica's name, shown while it leads")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a KubeSchedulerConfiguration or a Policy to schedule by"
    )
    options = parser.parse_args()

    async def run() -> None:
        profiles = config.load(options.config)
        await serve(Connection.load(options.connection), options.name, profiles)

    service.run(run)


if __name__ == "__main__":
    main()

"""The subcommands of `berth`."""

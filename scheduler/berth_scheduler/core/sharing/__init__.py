"""Who goes first when room is short: fair shares, one reservation, and backfill. Start at `policy`."""

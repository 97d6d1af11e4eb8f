"""Moving pods off their nodes, for `berth drain` and `berth rebalance`."""

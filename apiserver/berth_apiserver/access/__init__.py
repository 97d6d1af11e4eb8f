"""Who a caller is, and what it may do. No I/O: `berth_apiserver.gate` applies this to every call."""

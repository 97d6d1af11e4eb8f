"""Services and free ports on this node."""

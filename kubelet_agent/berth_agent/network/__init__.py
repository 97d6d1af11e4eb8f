"""Services, names, the pod network and its policies, on this node."""

"""`berth simulate`: a workload trace goes through the real scheduler, on a virtual clock."""

"""Traces from files: the Standard Workload Format, CSV, Slurm's sacct, and dumps of Jobs or pods."""

from berth_sim.replay.readers.files import parse, read

__all__ = ["parse", "read"]

"""Traces from files: the Standard Workload Format, CSV, Slurm's sacct, and dumps of Jobs or pods."""

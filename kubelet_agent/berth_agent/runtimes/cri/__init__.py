"""Runs pods as containers, through the Container Runtime Interface (v1) of containerd or CRI-O."""

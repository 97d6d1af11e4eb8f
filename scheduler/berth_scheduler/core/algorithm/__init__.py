"""Chooses a node for one pod: runs the filter, score and post-filter plugins. It changes nothing."""

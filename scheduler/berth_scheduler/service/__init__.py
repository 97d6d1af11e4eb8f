"""The process around the core: it follows the cluster, stands for election and writes the decisions."""

"""Deployments, ReplicaSets, DaemonSets and StatefulSets."""

from berth_controller.reconcilers.workloads import deployment, replicaset

ALL = (deployment.RECONCILER, replicaset.RECONCILER)

"""Deployments, ReplicaSets, DaemonSets and StatefulSets."""

from berth_controller.reconcilers.workloads import deployment, replica_failure, replicaset

ALL = (deployment.RECONCILER, replicaset.RECONCILER, replica_failure.RECONCILER)

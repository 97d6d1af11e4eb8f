"""Deployments, ReplicaSets, DaemonSets and StatefulSets."""

from berth_controller.reconcilers.workloads import (
    daemonset,
    deployment,
    replica_failure,
    replicaset,
    statefulset,
)

ALL = tuple(each.RECONCILER for each in (deployment, replicaset, replica_failure, daemonset, statefulset))

"""Deployments, ReplicaSets, DaemonSets and StatefulSets."""

from berth_controller.reconcilers.workloads import daemonset, deployment, replicaset, statefulset

ALL = tuple(each.RECONCILER for each in (deployment, replicaset, daemonset, statefulset))

"""One reconciler a file. Each is a pure function of the cluster's state and the time."""

from berth_controller.reconcilers import deployment, garbage, namespace, replicaset

ALL = (deployment.RECONCILER, replicaset.RECONCILER, garbage.RECONCILER, namespace.RECONCILER)

"""LocalQueues, ClusterQueues and their pods."""

from berth_controller.reconcilers.queues import queued_pods, status

ALL = (queued_pods.RECONCILER, status.RECONCILER)

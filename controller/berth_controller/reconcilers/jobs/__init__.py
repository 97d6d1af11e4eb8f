"""Jobs and gangs."""

from berth_controller.reconcilers.jobs import cleanup, job, pod_group, ttl_after_finished

ALL = (job.RECONCILER, cleanup.RECONCILER, ttl_after_finished.RECONCILER, pod_group.RECONCILER)

"""Jobs and gangs."""

from berth_controller.reconcilers.jobs import cleanup, expiry, job, pod_group

ALL = (job.RECONCILER, cleanup.RECONCILER, expiry.RECONCILER, pod_group.RECONCILER)

"""Jobs and gangs."""

from berth_controller.reconcilers.jobs import cleanup, job, pod_group

ALL = (job.RECONCILER, cleanup.RELEASER, cleanup.EXPIRY, pod_group.RECONCILER)

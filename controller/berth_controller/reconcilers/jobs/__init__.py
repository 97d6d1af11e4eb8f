"""Jobs."""

from berth_controller.reconcilers.jobs import cleanup, job

ALL = (job.RECONCILER, cleanup.RELEASER, cleanup.EXPIRY)

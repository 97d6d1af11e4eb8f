"""One reconciler a file. Each is a pure function of the cluster's state and the time."""

from berth_controller.reconcilers import deletion, jobs, nodes, queues, services, storage, workloads
from berth_controller.reconcilers.jobs import cron_job

ALL = (
    *nodes.ALL,
    *workloads.ALL,
    *jobs.ALL,
    cron_job.RECONCILER,
    *queues.ALL,
    *services.ALL,
    *storage.ALL,
    *deletion.ALL,
)

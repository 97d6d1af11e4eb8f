"""Rows for the kinds that keep pods running."""

from berth import api
from berth.columns.table import NONE, Row, age, duration, int_or_string, joined, pairs, selector, since, table
from berth.machinery import objects
from berth.machinery.kinds import Object


def _containers(workload: Object) -> Row:
    containers = objects.template_of(workload)[0].spec.containers
    return joined(each.name for each in containers), joined(filter(None, (each.image for each in containers)))


def _ending(workload: Object, now: float) -> Row:
    """Age, Containers, Images and Selector."""
    return age(workload, now), *_containers(workload), selector(workload.spec.selector)


@table("Name, Desired, Current, Ready, Age, Containers*, Images*, Selector*", api.ReplicaSet)
def _replica_set(replicas: api.ReplicaSet, now: float) -> Row:
    counts = replicas.spec.replicas, replicas.status.replicas, replicas.status.ready_replicas
    return replicas.metadata.name, *counts, *_ending(replicas, now)


@table("Name, Ready, Up-to-date, Available, Age, Containers*, Images*, Selector*", api.Deployment)
def _deployment(deployment: api.Deployment, now: float) -> Row:
    status = deployment.status
    return (
        deployment.metadata.name,
        f"{status.ready_replicas}/{deployment.spec.replicas}",
        status.updated_replicas,
        status.available_replicas,
        *_ending(deployment, now),
    )


@table(
    "Name, Desired, Current, Ready, Up-to-date, Available, Node Selector, Age, "
    "Containers*, Images*, Selector*",
    api.DaemonSet,
)
def _daemon_set(daemons: api.DaemonSet, now: float) -> Row:
    status = daemons.status
    return (
        daemons.metadata.name,
        status.desired_number_scheduled,
        status.current_number_scheduled,
        status.number_ready,
        status.updated_number_scheduled,
        status.number_available,
        joined(pairs(daemons.spec.template.spec.node_selector)),
        *_ending(daemons, now),
    )


@table("Name, Ready, Age, Containers*, Images*", api.StatefulSet)
def _stateful_set(members: api.StatefulSet, now: float) -> Row:
    ready = f"{members.status.ready_replicas}/{members.spec.replicas}"
    return members.metadata.name, ready, age(members, now), *_containers(members)


@table("Name, Controller, Revision, Age", api.ControllerRevision)
def _revision(revision: api.ControllerRevision, now: float) -> Row:
    controller = NONE
    if owner := objects.controller_of(revision):
        kind = f"{owner.kind.lower()}.{owner.api_version.rpartition('/')[0]}".rstrip(".")
        controller = f"{kind}/{owner.name}"
    return revision.metadata.name, controller, revision.revision, age(revision, now)


@table("Name, Status, Completions, Duration, Age, Containers*, Images*, Selector*", api.Job)
def _job(job: api.Job, now: float) -> Row:
    spec, status = job.spec, job.status
    holding = {each.type for each in status.conditions if each.status == "True"}
    holding |= {"Terminating"} if objects.is_deleting(job) else set()
    states = ("Complete", "Failed", "Terminating", "Suspended", "FailureTarget", "SuccessCriteriaMet")
    if spec.HasField("completions"):
        wanted = str(spec.completions)
    else:
        wanted = f"1 of {spec.parallelism}" if spec.parallelism > 1 else "1"
    started = status.start_time.seconds
    return (
        job.metadata.name,
        next((state for state in states if state in holding), "Running"),
        f"{status.succeeded}/{wanted}",
        duration((status.completion_time.seconds or now) - started) if started else "",
        *_ending(job, now),
    )


@table("Name, Min Available, Max Unavailable, Allowed Disruptions, Age", api.PodDisruptionBudget)
def _budget(budget: api.PodDisruptionBudget, now: float) -> Row:
    spec = budget.spec
    return (
        budget.metadata.name,
        int_or_string(spec.min_available) if spec.HasField("min_available") else "N/A",
        int_or_string(spec.max_unavailable) if spec.HasField("max_unavailable") else "N/A",
        budget.status.disruptions_allowed,
        age(budget, now),
    )


@table("Name, Phase, Min Member, Running, Succeeded, Failed, Age", api.PodGroup)
def _pod_group(group: api.PodGroup, now: float) -> Row:
    status = group.status
    counts = status.running, status.succeeded, status.failed
    return group.metadata.name, status.phase, group.spec.min_member, *counts, age(group, now)


@table("Name, Schedule, Timezone, Suspend, Active, Last Schedule, Age, Containers*, Images*", api.CronJob)
def _cron_job(cron: api.CronJob, now: float) -> Row:
    spec, last = cron.spec, cron.status.last_schedule_time.seconds
    return (
        *(cron.metadata.name, spec.schedule, spec.time_zone or NONE, str(spec.suspend)),
        *(len(cron.status.active), since(last, now) if last else NONE, age(cron, now)),
        *_containers(cron),
    )


@table("Name, Reference, MinPods, MaxPods, Replicas, Age", api.HorizontalPodAutoscaler)
def _autoscaler(scaler: api.HorizontalPodAutoscaler, now: float) -> Row:
    spec = scaler.spec
    return (
        *(scaler.metadata.name, f"{spec.scale_target_ref.kind}/{spec.scale_target_ref.name}"),
        *(spec.min_replicas, spec.max_replicas, scaler.status.current_replicas, age(scaler, now)),
    )

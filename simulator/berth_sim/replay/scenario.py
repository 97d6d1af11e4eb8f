"""Puts together what a trace is replayed on, and replays it under each configuration."""

from collections.abc import Callable, Sequence

from berth import api
from berth.errors import Invalid
from berth.machinery import kinds, objects
from berth.manifests import Document
from berth_scheduler.core import Profile
from berth_sim.replay import engine, nodes
from berth_sim.replay.trace import CPU, Amounts, Run, Trace
from berth_sim.store import Store
from berth_sim.whatif import dumps, manifests

# The virtual clock starts here, or else after the dump's newest pod. The real time would change the answers.
_EPOCH = 1_000_000_000
_HOW = "give --cluster a dump, or say what they are, as in --nodes 16 --node-size cpu=32,memory=256Gi,gpu=8"


def cluster_for(
    trace: Trace,
    dump: Store | None,
    count: int | None,
    size: Amounts | None,
    documents: Sequence[Document],
    warn: Callable[[str], None],
) -> Store:
    """The dump, if any, with the manifests applied and `count` more nodes of this size. Raises Invalid."""
    store = Store(_EPOCH) if dump is None else dump
    pods = store.everywhere(api.Pod)
    times = (time for pod in pods for time in (pod.metadata.creation_timestamp, pod.status.start_time))
    store.now = max(_EPOCH, *(time.seconds + 1 for time in times), 0)
    for pod in [*filter(objects.is_deleting, pods)]:
        store.remove(pod)
    for obj in manifests.applied(documents, "", store, warn):
        if isinstance(obj, kinds.WORKLOADS):
            warn(f"{kinds.of(obj).name} {obj.metadata.name} makes no pods here: only the trace's jobs run")
        dumps.provide_namespace(store, obj.metadata.namespace)
        store.put(obj)
    if trace.format == "swf":
        size = size or ({CPU: 1} if count or not (dump or store.everywhere(api.Node)) else None)
        if size and not count and trace.processors and size.get(CPU):
            count = max(1, int(trace.processors / size[CPU]))
    if count and size:
        if lacking := sorted({name for job in trace.jobs for name in job.requests} - {*size}):
            raise Invalid(f"the trace's jobs ask for {' and '.join(lacking)}: add that to --node-size")
        dumps.add(store, nodes.alike(count, size))
    elif count or size or not store.everywhere(api.Node):
        raise Invalid(f"{trace.source} has no nodes to run on: {_HOW}")
    return store


def run(
    trace: Trace,
    cluster: Store,
    config: str,
    profiles: Sequence[Profile],
    namespace_per_user: bool | None,
    on_progress: Callable[[str], None],
) -> Run:
    """By default, users have their own namespaces unless the trace is SWF."""
    per_user = trace.format != "swf" if namespace_per_user is None else namespace_per_user
    outcomes = engine.replay(
        trace.jobs, cluster, profiles, per_user, lambda text: on_progress(f"{config}: {text}")
    )
    return Run(config, outcomes, nodes.capacity(cluster))

"""`berth why`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Exit, Option

from berth import api
from berth.errors import Forbidden, Invalid, NotFound, UnknownKind
from berth.machinery import kinds
from berth_cli.output import formats, why_text
from berth_cli.parsing import options, suggestions
from berth_cli.resources import kubernetes, session, targets

if TYPE_CHECKING:
    from berth import Client
    from berth.manifests import Document
    from berth_scheduler.core.why import Answer
    from berth_sim.store import Store


def why(
    name: Annotated[
        str,
        Argument(
            metavar="[POD]",
            help="A pod of the cluster; with -f, one of the file's workloads.",
            autocompletion=suggestions.pods,
        ),
    ] = "",
    files: options.Files = None,
    namespace: options.Namespace = "",
    cluster: options.Dumps = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = "",
    config: options.Config = None,
    strict: Annotated[
        bool,
        Option(
            "--strict", help="Exit with 1 unless the pod has or would get a node, and the dump has no gap."
        ),
    ] = False,
    output: Annotated[formats.Data | None, Option("-o", "--output", help="Print the whole answer.")] = None,
) -> None:
    """Explain why a pod is pending, why it is where it is, or where a manifest's pod would go.

    Nothing is written to the cluster.
    """
    if not name and not files:
        raise Invalid("you must name a pod, or give -f with a manifest")
    options.check_stdin(files, cluster)
    manifests = targets.load(files, recursive=False) if files else []
    if not files:
        name, namespace = _pod_name(name, namespace)
    if live := kubernetes.read(kubeconfig, context, cluster):
        live.adopt(manifests, namespace)
        answer = _ask_here(name, namespace or live.namespace * (not files), manifests, live, config)
    elif cluster or config:
        answer = _ask_here(name, namespace, manifests, cluster, config)
    else:
        answer = _ask_leader(name, namespace, manifests)
    formats.report(answer, output, lambda _: why_text.lines(answer))
    if strict and (answer["state"] not in ("Fits", "Placed", "Pinned") or answer["gaps"]):
        raise Exit(1)


def _pod_name(word: str, namespace: str) -> tuple[str, str]:
    """The name and namespace in `NAME`, `pod/NAME` or `NAMESPACE/NAME`, which is how answers name pods."""
    try:
        [target] = targets.parse([word] if "/" in word else ["pod", word], "").wanted
    except UnknownKind:
        prefix, _, name = word.partition("/")
        if namespace not in ("", prefix):
            raise Invalid(f'"{word}" is not in the namespace "{namespace}" that -n gives') from None
        return name, prefix
    if target.kind.message is not api.Pod:
        raise Invalid(f"{target} is not a pod: name one of its pods, or give its manifest to -f")
    return target.name, namespace


def _ask_here(
    name: str,
    namespace: str,
    manifests: Sequence[Document],
    dumps: list[str] | kubernetes.Live | None,
    config: Path | None,
) -> Answer:
    from berth_cli.resources import snapshot
    from berth_sim.whatif import questions, subject

    with snapshot.gc_disabled():
        profiles = snapshot.configured(config, dumps) if dumps or config else snapshot.profiles(None, None)
        store, profiles, coverage = snapshot.take(dumps, profiles)
        if dumps and not isinstance(dumps, kubernetes.Live):
            store.now = _taken_at(store)
        if manifests:
            new = subject.admitted(store, name, namespace, manifests)
            answer = questions.explain(store, profiles, coverage, new)
            snapshot.note_if_empty(coverage)
            return answer
        if pod := store.get(api.Pod, namespace or "default", name):
            return questions.explain(store, profiles, coverage, pod)
    pods = store.everywhere(api.Pod)
    missing = why_text.no_such_pod(name, namespace or "default", pods)
    raise missing if pods else NotFound(f"{missing}: there are no pods in any namespace")


def _taken_at(dump: Store) -> float:
    """Estimate when the dump was taken from its latest timestamp.

    With the real time as "now", all of its jobs would look long overdue.
    """
    times = [record.until for record in dump.everywhere(api.UsageRecord)]
    for pod in dump.everywhere(api.Pod):
        times += pod.metadata.creation_timestamp, pod.status.start_time
    for node in dump.everywhere(api.Node):
        times += (each.last_heartbeat_time for each in node.status.conditions)
    return max((each.seconds for each in times), default=0) or dump.now


def _may_list_cluster(client: Client) -> bool:
    from berth_sim.whatif.dumps import KINDS

    try:
        for kind in KINDS:
            client.list(kinds.of(kind()).name, field_selector="metadata.name=none")
    except Forbidden:
        return False
    return True


def _ask_leader(name: str, namespace: str, manifests: Sequence[Document]) -> Answer:
    with session.connect() as client:
        if not manifests:
            try:
                return cast("Answer", client.why(name, namespace or "default"))
            except NotFound:
                namesakes = client.list("pods", field_selector=f"metadata.name={name}")
                raise why_text.no_such_pod(name, namespace or "default", namesakes) from None
        from berth_sim.whatif import subject

        document, pod, companions = asked = subject.of(
            manifests, name, namespace, lambda kind, where: client.list(kinds.of(kind()).name, where)
        )
        if subject.needs_copy(asked) and _may_list_cluster(client):
            return _ask_here(name, namespace, manifests, None, None)
        try:
            answer = cast("Answer", client.why(pod, pod.metadata.namespace))
        except Invalid as error:
            raise document.invalid(error) from None
    if companions:
        missing = ", ".join(subject.title(obj) for obj in companions)
        answer["notes"].append(f"Not in the cluster yet, and so not taken into account: {missing}.")
    return answer

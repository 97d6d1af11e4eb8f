"""The metrics API, for `kubectl top`. Agents are asked at each request, and nothing is stored."""

import contextlib
import time
from collections.abc import Iterator

from berth import api
from berth.errors import NotFound
from berth.machinery import codec, objects
from berth.machinery.codec import Json
from berth.machinery.kinds import Object
from berth_apiserver.access.actions import METRICS, Action
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.gateway import reading
from berth_apiserver.gateway.request import Reply, Request
from berth_apiserver.gateway.routes import METRICS_VERSION
from berth_apiserver.handlers.proxy import Proxy
from berth_apiserver.handlers.reads import Reads
from berth_apiserver.store.cache import POD


async def serve(reads: Reads, proxy: Proxy, req: Request) -> Reply:
    verb, _, _, namespace, name = req.route
    await req.ctx.authorize(lambda: [Action(verb, METRICS, req.kind.plural, namespace, name)])
    of_pods, entries = req.kind is POD, await reads.selected(reading.selection(req))
    request = api.UsageRequest(nodes={entry.tag for entry in entries}, containers=of_pods)
    measured: dict[str, list[api.ContainerUsage] | api.NodeUsage] = {}
    async with contextlib.aclosing(proxy.usage(request)) as reports:
        async for report in reports:
            measured.update(_by_subject(api.UsageReport.FromString(report), of_pods))
    items = []
    for entry in entries if measured else ():
        obj = entry.decode()
        if used := measured.get(obj.metadata.uid if of_pods else obj.metadata.name):
            items.append(_item(obj, used))
        if fairness.should_yield():
            await fairness.pause()
    header = {"apiVersion": METRICS_VERSION, "kind": f"{req.kind.name}Metrics"}
    if not name:
        return Reply.of(header | {"kind": f"{header['kind']}List", "metadata": {}, "items": items})
    if not items:
        raise NotFound(
            f'{req.kind.plural} "{name[:253]}" has no usage: it is absent, simulated or not running'
        )
    return Reply.of(header | items[0])


def _by_subject(
    report: api.UsageReport, of_pods: bool
) -> Iterator[tuple[str, list[api.ContainerUsage] | api.NodeUsage]]:
    for node in report.nodes:
        pods: dict[str, list[api.ContainerUsage]] = {}
        for container in node.containers:
            pods.setdefault(container.pod_uid, []).append(container)
        yield from pods.items() if of_pods or node.simulated else [(node.name, node)]


def _item(obj: Object, used: list[api.ContainerUsage] | api.NodeUsage) -> Json:
    def amounts(of: api.ContainerUsage | api.NodeUsage) -> Json:
        return {"usage": {"cpu": f"{of.cpu_millis}m", "memory": f"{of.memory_bytes >> 10}Ki"}}

    meta = api.ObjectMeta(
        name=obj.metadata.name, namespace=obj.metadata.namespace, labels=obj.metadata.labels
    )
    item = {
        "metadata": codec.to_json(meta),
        "timestamp": codec.to_json(objects.timestamp(time.time())),
        "window": "1s",
    }
    if isinstance(used, list):
        return item | {"containers": [{"name": each.name, **amounts(each)} for each in used]}
    return item | amounts(used)

"""A conformance case, answered by Berth as the scheduler of a real kube-apiserver."""

import asyncio
import contextlib
import json

from benchmarks import answers
from berth.machinery import objects
from berth_scheduler import config
from berth_scheduler.core import why
from berth_scheduler.kubernetes.credentials import Kubeconfig
from berth_scheduler.kubernetes.host import Host, Settings
from berth_scheduler.kubernetes.session import Session
from berth_scheduler.service.extenders import ExtenderClients
from tests.support import eventually_async

_HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


async def differences(stage, case):
    """The scores come from the host's cache. Then it leads, and what it writes must agree too."""
    given, file = case.get("config", _HEADER), stage.plane.home / "config.json"
    profiles = [{"schedulerName": "default-scheduler"} | each for each in given.get("profiles", [{}])]
    file.write_text(json.dumps(given | {"profiles": profiles}))
    profiles, meta, expect = config.load_for_kubernetes(file), case["pod"]["metadata"], case["expect"]
    settings = Settings(Kubeconfig(str(stage.admin_kubeconfig())), "only", "kube-system/berth", 60)
    async with (
        stage.holding([*case["objects"], case["pod"]]),
        Session(settings.kubeconfig) as session,
        ExtenderClients(profiles) as extenders,
    ):
        host = Host(session, settings, profiles, extenders)

        def stored():
            return host.client.get("Pod", meta["name"], meta.get("namespace", "default"))

        async def outcome():
            pod = await stored()
            shown = objects.condition(pod, "PodScheduled")
            # A pod whose volumes wait for a controller never gets as far as the bind.
            booked = host.scheduler.booking(pod.metadata.uid) and host.scheduler.node_of(pod.metadata.uid)
            if node := pod.spec.node_name or booked:
                return {"node": node}
            return shown and {
                "message": answers.shortened(shown.message),
                "nominee": pod.status.nominated_node_name,
            }

        async def victims():
            names = {
                objects.name_of(each) for each in await stage.stored("pods") if not objects.is_deleting(each)
            }
            pods = (each["metadata"] for each in case["objects"] if each["kind"] == "Pod")
            return sorted({f"{each.get('namespace', 'default')}/{each['name']}" for each in pods} - names)

        async def has_evicted():
            """They are deleted at once, but each by a call of its own."""
            return len(await victims()) >= len((expect.get("preemption") or {}).get("victims", ()))

        async with _running(host.informer.run()):
            await asyncio.wait_for(host.informer.current(), 60)
            pod = await stored()
            verdicts = why.finish(host.scheduler.explain(pod))["nodes"]
            async with _running(host.election.campaign(host.lead)):
                done = await eventually_async(outcome)
                if done.get("nominee"):
                    await eventually_async(has_evicted)
            gone = await victims() if done.get("nominee") else []
    feasible = {each["name"]: each for each in verdicts if each["feasible"]}
    found = {"feasible": sorted(feasible)}
    if "scores" in expect:
        found["totals"] = {name: each["total"] for name, each in feasible.items()}
        found["scores"] = {
            name: {plugin: each["scores"].get(plugin, 0) for plugin in expect["scores"].get(name, ())}
            for name, each in feasible.items()
        }
    if "message" in done:
        found["message"] = done["message"]
        found["preemption"] = {"node": done["nominee"], "victims": gone} if done["nominee"] else None
    faults = answers.differences(expect, found)
    totals = expect.get("totals") or dict.fromkeys(expect["feasible"], 0)
    if "node" in done and totals.get(done["node"]) != max(totals.values(), default=-1):
        faults.append(f"it was given {done['node']}, which is not among the best")
    return faults


@contextlib.asynccontextmanager
async def _running(work):
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(work)
        yield
        task.cancel()

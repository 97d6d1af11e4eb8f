"""Describes pods and pod templates."""

from __future__ import annotations

from collections.abc import Iterable

from berth import api
from berth.columns.pod import is_simulated
from berth.columns.table import pairs
from berth.machinery import codec, objects
from berth_cli.output.descriptions import common
from berth_cli.output.descriptions.layout import Block, Section, as_yaml


def details(pod: api.Pod) -> Section:
    spec, status = pod.spec, pod.status
    terminating = objects.is_deleting(pod) and not objects.is_finished(pod)
    return {
        "Node": "/".join(filter(None, (spec.node_name, status.host_ip))),
        "Nominated Node": status.nominated_node_name or None,
        "Priority": spec.priority,
        "Start Time": common.moment(status.start_time),
        "Status": "Terminating" if terminating else status.phase,
        "Simulated": "yes (its life cycle is acted out, and nothing runs)" if is_simulated(pod) else None,
        "Termination Grace Period": f"{pod.metadata.deletion_grace_period_seconds}s" if terminating else None,
        "Reason": status.reason or None,
        "Message": status.message or None,
        "IP": status.pod_ip,
        "QoS Class": status.qos_class or None,
        **_spec(spec, [*status.init_container_statuses, *status.container_statuses]),
        "Conditions": common.conditions(pod),
    }


def template(pods: api.PodTemplateSpec) -> Section:
    return {
        "Labels": pairs(pods.metadata.labels),
        "Annotations": common.annotation_lines(pods.metadata) or None,
        **_spec(pods.spec, []),
    }


def _spec(spec: api.PodSpec, statuses: list[api.ContainerStatus]) -> Section:
    by_name = {status.name: status for status in statuses}

    def containers(listed: Iterable[api.Container]) -> Section:
        return {each.name: _container(each, by_name.get(each.name)) for each in listed}

    spread = [codec.to_json(each) for each in spec.topology_spread_constraints]
    return {
        "Priority Class Name": spec.priority_class_name or None,
        "Runtime Class Name": spec.runtime_class_name or None,
        "Service Account": spec.service_account_name or None,
        "Restart Policy": spec.restart_policy,
        "Init Containers": containers(spec.init_containers) or None,
        "Containers": containers(spec.containers),
        "Volumes": {each.name: as_yaml(codec.to_json(each.volume_source)) for each in spec.volumes},
        "Node-Selectors": pairs(spec.node_selector),
        "Affinity": as_yaml(codec.to_json(spec.affinity)) if spec.HasField("affinity") else None,
        "Topology Spread Constraints": as_yaml(spread) if spread else None,
        "Scheduling Gates": [gate.name for gate in spec.scheduling_gates] or None,
        "Tolerations": [_toleration(each) for each in spec.tolerations],
    }


def _container(container: api.Container, status: api.ContainerStatus | None) -> Section:
    section: Section = {
        "Container ID": status.container_id or None if status else None,
        "Image": container.image or None,
        "Ports": ", ".join(f"{port.container_port}/{port.protocol}" for port in container.ports) or None,
        "Host Ports": ", ".join(
            f"{port.host_port}/{port.protocol}" for port in container.ports if port.host_port
        )
        or None,
        "Command": _words(container.command),
        "Args": _words(container.args),
    }
    if status:
        section |= {
            "State": _state(status.state),
            "Last State": _state(status.last_state) or None,
            "Ready": status.ready,
            "Restart Count": status.restart_count,
        }
    checks = {
        "Liveness": container.liveness_probe,
        "Readiness": container.readiness_probe,
        "Startup": container.startup_probe,
        "Lifecycle": container.lifecycle,
    }
    return section | {
        "Limits": common.quantities(container.resources.limits) or None,
        "Requests": common.quantities(container.resources.requests) or None,
        **{label: as_yaml(codec.to_json(check)) for label, check in checks.items() if check.ByteSize()},
        "Environment": {each.name: _variable(each) for each in container.env},
        "Mounts": [
            f"{each.mount_path} from {each.name} ({'ro' if each.read_only else 'rw'})"
            for each in container.volume_mounts
        ],
    }


def _words(words: Iterable[str]) -> Block | None:
    lines = [line for word in words for line in word.removesuffix("\n").split("\n")]
    return Block(lines) if lines else None


def _state(state: api.ContainerState) -> list[str]:
    facts: dict[str, object]
    if state.HasField("running"):
        word, facts = "Running", {"Started": common.moment(state.running.started_at)}
    elif state.HasField("waiting"):
        word, facts = "Waiting", {"Reason": state.waiting.reason, "Message": state.waiting.message}
    elif state.HasField("terminated"):
        end = state.terminated
        word = "Terminated"
        facts = {
            "Reason": end.reason,
            "Message": end.message,
            "Exit Code": str(end.exit_code),
            "Signal": end.signal,
        }
        facts |= {"Started": common.moment(end.started_at), "Finished": common.moment(end.finished_at)}
    else:
        return []
    return [word, *(f"  {label + ':':<12}{fact}" for label, fact in facts.items() if fact)]


def _variable(variable: api.EnvVar) -> str | Block:
    return as_yaml(codec.to_json(variable.value_from)) if variable.HasField("value_from") else variable.value


def _toleration(toleration: api.Toleration) -> str:
    parts = (
        toleration.key,
        toleration.value and f"={toleration.value}",
        toleration.effect and f":{toleration.effect}",
        " op=Exists" if toleration.operator == "Exists" else "",
        f" for {toleration.toleration_seconds}s" if toleration.HasField("toleration_seconds") else "",
    )
    return "".join(parts).strip()

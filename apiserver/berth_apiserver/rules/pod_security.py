"""Pod Security admission: what a namespace's labels make of the pods and workloads written to it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from berth import api
from berth.errors import Forbidden
from berth.machinery import objects
from berth.machinery.kinds import TEMPLATED, Object
from berth.util.wording import counted, did_you_mean
from berth_apiserver.rules import formats, pod_standards
from berth_apiserver.rules.errors import Errors, at, entry

PREFIX = "pod-security.kubernetes.io/"
_MODES = ("enforce", "warn", "audit")
_LEVEL_LABELS = [PREFIX + mode for mode in _MODES]
# From the loosest to the strictest.
_LEVELS = ("privileged", "baseline", "restricted")
_version = formats.pattern(
    r"latest|v1\.(?:0|[1-9][0-9]*)", 20, "a version", "write latest, or one like v1.34"
)
_LABELS = {mode: formats.one_of(*_LEVELS) for mode in _MODES} | {
    f"{mode}-version": _version for mode in _MODES
}
_MAX_DETAILS = 3
# A new level is tried on a namespace's pods in one step, which must not hold up other calls for long.
_MAX_PODS, _MAX_BYTES = 3000, 4 << 20


class Policy(NamedTuple):
    level: str
    version: str

    @classmethod
    def of(cls, labels: Mapping[str, str], mode: str) -> Policy:
        """As in Kubernetes, a stored label that is invalid enforces the most, and warns of nothing."""
        level, version = labels.get(PREFIX + mode), labels.get(f"{PREFIX}{mode}-version")
        if mode == "warn" and level is None and labels.get(f"{PREFIX}enforce") in _LEVELS:
            # So that whoever writes a workload learns that its pods will be refused.
            level, version = cls.of(labels, "enforce").level, version or cls.of(labels, "enforce").version
        if level not in _LEVELS:
            level = "restricted" if mode == "enforce" and level is not None else "privileged"
        return cls(level, version if version and not _version(version) else "latest")

    @property
    def minor(self) -> float:
        return math.inf if self.version == "latest" else int(self.version.removeprefix("v1."))

    def is_looser_than(self, other: Policy) -> bool:
        """Another version counts too: an older one lacks checks, and a newer one allows more sysctls."""
        is_lower = _LEVELS.index(self.level) < _LEVELS.index(other.level)
        return is_lower or (self.version != other.version and other.level != "privileged")

    def violations(self, pod: api.Pod | api.PodTemplateSpec) -> dict[str, list[str]]:
        return {} if self.level == "privileged" else pod_standards.violations(pod, self.level, self.minor)

    def complaint(self, pod: api.Pod | api.PodTemplateSpec) -> str:
        """Empty if the pod passes."""
        parts = [f"{name} ({_some(details)})" for name, details in self.violations(pod).items()]
        return f"PodSecurity {self}: {', '.join(parts)}" if parts else ""

    def __str__(self) -> str:
        return f'"{self.level}:{self.version}"'


def _some(details: list[str]) -> str:
    more = f"; and {len(details) - _MAX_DETAILS:,} more" if len(details) > _MAX_DETAILS else ""
    return "; ".join(details[:_MAX_DETAILS]) + more


def check_labels(namespace: api.Namespace) -> Errors:
    labels = namespace.metadata.labels
    for key in sorted(key for key in labels if key.startswith(PREFIX)):
        name, path = key.removeprefix(PREFIX), f"metadata.labels{entry(key)}"
        if name in _LABELS:
            yield from at(path, _LABELS[name](labels[key]))
        else:
            yield path, f"is not a Pod Security label{did_you_mean(name, _LABELS)}"


def applies(obj: Object, old: Object) -> bool:
    """An existing pod is judged again only if an image changes, so it can always be labelled and deleted."""
    if isinstance(obj, api.Pod):
        return old is None or _images(obj) != _images(old)
    return isinstance(obj, TEMPLATED)


def _images(pod: api.Pod) -> list[str]:
    return [each.image for each in (*pod.spec.containers, *pod.spec.init_containers)]


def admit(obj: Object, namespace: api.Namespace) -> tuple[str, ...]:
    """A warning and an audit note, each "" if none. Raises Forbidden for a pod, but never for a workload."""
    labels = namespace.metadata.labels
    if not any(map(labels.__contains__, _LEVEL_LABELS)):
        return "", ""
    enforce, warn, audit = (Policy.of(labels, mode) for mode in _MODES)
    is_pod = isinstance(obj, api.Pod)
    policies = {enforce, warn, audit} if is_pod else {warn, audit}
    complaints = {
        policy: policy.complaint(obj if is_pod else objects.template_of(obj)[0]) for policy in policies
    }
    if is_pod and complaints[enforce]:
        raise Forbidden(f'pods "{obj.metadata.name}" is forbidden: violates {complaints[enforce]}')
    return tuple(complaints[each] and f"would violate {complaints[each]}" for each in (warn, audit))


def on_existing_pods(namespace: api.Namespace, old: api.Namespace, pods: Iterable[bytes]) -> Iterator[str]:
    """Warnings about the pods, given as stored, that a newly enforced level would not have let in."""
    policy, was = (Policy.of(each.metadata.labels, "enforce") for each in (namespace, old))
    if policy.level == "privileged" or not was.is_looser_than(policy):
        return
    by_checks: dict[str, list[str]] = {}
    room = _MAX_BYTES
    for count, data in enumerate(pods):
        if count == _MAX_PODS or (room := room - len(data)) < 0:
            yield f"the new PodSecurity level was only checked against the first {counted(count, 'pod')}"
            break
        pod = api.Pod.FromString(data)
        if failed := policy.violations(pod):
            by_checks.setdefault(", ".join(failed), []).append(pod.metadata.name)
    if by_checks:
        name = namespace.metadata.name
        yield f'existing pods in namespace "{name}" violate the new PodSecurity enforce level {policy}'
    for checks, names in sorted(by_checks.items(), key=lambda item: min(item[1])):
        others = f" (and {counted(len(names) - 1, 'other pod')})" if names[1:] else ""
        yield f"{min(names)}{others}: {checks}"

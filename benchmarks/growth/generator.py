"""Finds every list and map in the schema, and makes objects in which some of them have a given size."""

import collections
import itertools
import json
import random
import re
from typing import NamedTuple

from benchmarks.growth import items
from berth import api
from berth.machinery import kinds, limits, schema
from berth.machinery.kinds import Kind

MOST_LABELS = limits.of(api.ObjectMeta.DESCRIPTOR.fields_by_name["labels"])
_POD = {"containers": [{"name": "app", "image": "app"}]}
_WORKLOAD = {"selector": {"matchLabels": {"app": "grown"}}, "template": {"spec": _POD}}
_JOB = {
    "completionMode": "Indexed",
    "completions": 1,
    "template": {"spec": _POD | {"restartPolicy": "Never"}},
}
_BINDING = {"roleRef": {"kind": "ClusterRole", "name": "view"}}
# The least that each kind needs, beside a name.
_LEAST = {
    "Pod": {"spec": _POD},
    **{name: {"spec": _WORKLOAD} for name in ("ReplicaSet", "Deployment", "DaemonSet", "StatefulSet")},
    "Job": {"spec": _JOB},
    "CronJob": {"spec": {"schedule": "@hourly", "jobTemplate": {"spec": _JOB}}},
    "Ingress": {"spec": {"defaultBackend": items.BACKEND}},
    "IngressClass": {"spec": {"controller": "example.com/ingress"}},
    "HorizontalPodAutoscaler": {
        "spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 2}
    },
    "CustomResourceDefinition": {
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [items.version(0, 0)],
        },
    },
    "Service": {"spec": {"type": "LoadBalancer", "selector": {"app": "neighbour"}, "ports": [{"port": 80}]}},
    "EndpointSlice": {
        "metadata": {"labels": {"kubernetes.io/service-name": "neighbour"}},
        "addressType": "IPv4",
        "ports": [{"name": "port-0", "port": 80}],
    },
    "Node": {"status": {"capacity": {"cpu": "64", "memory": "64Gi", "pods": "110"}}},
    "Event": {"involvedObject": {"kind": "Pod", "name": "neighbour-0", "namespace": "default"}},
    "PersistentVolume": {
        "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "grown",
            "?hostPath": {"path": "/data"},
        }
    },
    "PersistentVolumeClaim": {"spec": items.CLAIM},
    "RuntimeClass": {"handler": "runc"},
    "StorageClass": {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"},
    "ControllerRevision": {"data": {"spec": {}}},
    "PodDisruptionBudget": {"spec": {"maxUnavailable": 1, "selector": items.SELECTOR}},
    "LocalQueue": {"spec": {"clusterQueue": "grown"}},
    "NodeNetwork": dict.fromkeys(("podCIDR", "clusterCIDR", "serviceCIDR"), "10.0.0.0/16"),
    "RoleBinding": _BINDING,
    "ClusterRoleBinding": _BINDING,
}
# Where Kubernetes' own rules allow fewer items than Berth's table.
_FEWER = {
    "Container.resizePolicy": 2,
    "Container.volumeDevices": limits.FIELDS["PodSpec.volumes"],
    "CustomResourceDefinitionSpec.versions": 32,
    "CustomResourceDefinitionVersion.additionalPrinterColumns": 64,
    "CustomResourceDefinitionVersion.selectableFields": 8,
    "Endpoint.addresses": 100,
    "EndpointHints.forNodes": 8,
    "EndpointHints.forZones": 8,
    "NetworkPolicySpec.policyTypes": 2,
    "NodeSpec.podCIDRs": 2,
    "PodDNSConfig.nameservers": 3,
    "PodDNSConfig.searches": 32,
    "PodFailurePolicy.rules": 20,
    "PodFailurePolicyOnExitCodesRequirement.values": 255,
    "PodFailurePolicyRule.onPodConditions": 20,
    "ServiceSpec.clusterIPs": 2,
    "ServiceSpec.ipFamilies": 2,
    "SuccessPolicy.rules": 20,
}


class Field(NamedTuple):
    """A list or map at one place in a kind."""

    kind: Kind
    steps: tuple[schema.Member, ...]

    @property
    def path(self):
        return ".".join(step.field.json_name for step in self.steps)

    @property
    def descriptor(self):
        return self.steps[-1].field

    @property
    def limit(self):
        """As Berth's table has it."""
        return min([limits.of(self.descriptor), *(each.limit for each in limits.totals_of(self.descriptor))])

    @property
    def most(self):
        """What a valid object can hold."""
        return _FEWER.get(limits.name_of(self.descriptor), self.limit)

    @property
    def outer(self):
        """The list whose items hold this field, if any."""
        depths = [depth for depth, step in enumerate(self.steps[:-1], 1) if step.is_list]
        return Field(self.kind, self.steps[: depths[-1]]) if depths else None

    def __str__(self):
        return f"{self.kind.name} {self.path}"


def fields(kind):
    def below(descriptor, steps):
        for member in schema.members(descriptor).values():
            if member.field.is_repeated:
                yield Field(kind, (*steps, member))
            if member.message:
                yield from below(member.message, (*steps, member))

    return [*below(kind.message.DESCRIPTOR, ())]


def writable_kinds():
    return [kind for kind in kinds.KINDS if not kind.read_only]


def manifest(kind, sizes, seed=0):
    """An object in which each `Field` of `sizes` has that many items, in every item of the lists above it.

    Objects of different seeds share no names, so no cache that one has filled serves another.
    """
    first = random.Random(seed).randrange(100, 900) * 1000
    numbers = collections.defaultdict(lambda: itertools.count(first))
    made = {"apiVersion": kind.api_version, "kind": kind.name, **_copy(_LEAST.get(kind.name, {}))}
    made["metadata"] = {"name": "grown", "namespace": "default" * kind.namespaced} | made.get("metadata", {})

    def grow(holder, steps, size):
        member, rest = steps[0], steps[1:]
        name, counter = member.field.json_name, numbers[member.field]
        if f"?{name}" in holder:
            holder[name] = holder.pop(f"?{name}")
        if member.via or not any(key in holder for key in ("capacity", "apiVersion")):
            for choice in [key for key in holder if key[0] == "?"]:
                del holder[choice]
        if not rest:
            new = [items.item(member, next(counter), at) for at in range(size)]
            holder[name] = _filled(holder.get(name, {}), new) if member.is_map else _copy(new)
        elif member.is_list:
            for each in holder.setdefault(name, [_copy(items.item(member, first, 0))]):
                grow(each, rest, size)
        else:
            if name not in holder:
                holder[name] = _copy(items.message(member.message, next(counter)))
            grow(holder[name], rest, size)

    for field in sorted(sizes, key=lambda field: len(field.steps)):
        grow(made, field.steps, sizes[field])
    made = json.loads(
        json.dumps(made).replace('"?', '"').replace('"image": "app"', f'"image": "app:{first}"')
    )
    _complete(made, kind)
    return made


def numbered(prefix, text):
    """The names such as `key-123` that a manifest's text has."""
    return [*dict.fromkeys(re.findall(rf"\b{prefix}\d+", text))]


def _copy(value):
    """Unlike `copy.deepcopy`, it leaves no part shared between two places."""
    return json.loads(json.dumps(value))


def _filled(needed, entries):
    """A map of as many entries as given, which keeps those that the object needs."""
    return needed | dict(entries[len(needed) :])


def _complete(made, kind):
    """Add what the grown items refer to within the object."""
    spec = made.get("spec", {})
    for rule in made.get("rules", ()):
        if "nonResourceURLs" in rule:
            del rule["apiGroups"], rule["resources"]
    for at, group in enumerate(spec.get("resourceGroups", ())):
        _complete_resource_group(group, at)
    if "clusterIPs" in spec:
        spec["clusterIP"] = spec["clusterIPs"][0]
    if kind.name == "Pod":
        _complete_pod(made)
    elif kind.name == "CronJob":
        _complete_pod(spec["jobTemplate"]["spec"]["template"])
    elif kind.message in kinds.WORKLOADS:
        _complete_pod(spec["template"])
        if selector := spec.get("selector"):
            wanted = selector.get("matchLabels", {}) | {
                each["key"]: items.VALUE for each in selector.get("matchExpressions", ())
            }
            labels = spec["template"]["metadata"]["labels"]
            spec["template"]["metadata"]["labels"] = _filled(wanted, [*labels.items()])
            if kind.name == "Job":
                spec["manualSelector"] = True


def _complete_resource_group(group, at):
    """Each of its flavors has a quota for each of its resources."""
    flavors = group.setdefault("flavors", [{"name": f"flavor-{at}"}])
    count = len(group.get("coveredResources") or flavors[0].get("resources") or [0])
    covered = [f"example.com/r{at}-{each}" for each in range(count)]
    # Past the limit, the refusal must name the list that was grown.
    is_bounded = "resources" in flavors[0] and "coveredResources" not in group
    group["coveredResources"] = covered[
        : limits.FIELDS["ResourceGroup.coveredResources"] if is_bounded else None
    ]
    for number, flavor in enumerate(flavors):
        flavor["name"] = f"flavor-{at}-{number}"
        flavor["resources"] = [{"name": name, "nominalQuota": 1} for name in covered]


def _complete_pod(pod):
    spec, text = pod["spec"], json.dumps(pod["spec"])
    labels = pod.setdefault("metadata", {}).setdefault("labels", {})
    labels |= dict.fromkeys(numbered("own-", text)[: MOST_LABELS - len(labels)], items.VALUE)
    containers = [*spec["containers"], *spec.get("initContainers", ())]

    def provide(field, users, source):
        held = {each["name"] for each in spec.get(field, ())}
        wanted = dict.fromkeys(each["name"] for container in containers for each in users(container))
        if missing := [{"name": name, **source} for name in wanted if name not in held]:
            room = limits.FIELDS.get(f"PodSpec.{field}", limits.DEFAULT_ITEMS) - len(held)
            spec.setdefault(field, []).extend(missing[: max(room, 0)])

    provide("volumes", lambda each: each.get("volumeMounts", ()), {"emptyDir": {}})
    block = {"persistentVolumeClaim": {"claimName": "claim-0"}}
    provide("volumes", lambda each: each.get("volumeDevices", ()), block)
    containers.append(spec)
    claim = {"resourceClaimName": "device"}
    provide("resourceClaims", lambda each: each.get("resources", {}).get("claims", ()), claim)
    for side, amounts in spec.get("resources", {}).items():
        if side != "claims":
            # A whole pod has no extended resources, but it may have huge pages of any size.
            spec["resources"][side] = _filled(
                {"cpu": "1"}, [(f"hugepages-{key[-6:]}", "0") for key in amounts]
            )
    statuses = [each for name, part in pod.get("status", {}).items() if "Statuses" in name for each in part]
    for resources in (each.get("resources", {}) for each in (*containers, *statuses)):
        # An extended resource is requested only together with its limit.
        requests = resources.get("requests", {})
        extended = {key: value for key, value in requests.items() if key != "cpu"}
        if extended and len(requests) <= limits.DEFAULT_ITEMS:
            resources["limits"] = resources.get("limits", {}) | extended

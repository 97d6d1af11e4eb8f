"""Valid, distinct items for every list and map, as manifests write them.

Each function takes `n`, a number that no other item of the field has anywhere in the object, and `at`, the
item's place in its own list. Items name things that `surroundings` then provides, so that they are really
read: nodes and pods have each label `key-N` and `own-N`, and there is each `claim-N`. A member that starts
with "?" is one of several choices, and is left out when another member is grown.
"""

import ipaddress

VALUE = "value-0"
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
SELECTOR = {"matchLabels": {"app": "neighbour"}}
BACKEND = {"service": {"name": "web", "port": {"number": 80}}}


def version(n, at):
    return {"name": f"v{at + 1}", "storage": not at, "schema": {"openAPIV3Schema": {"type": "object"}}}


def _ip(n, at=0):
    return str(ipaddress.ip_address("10.0.0.0") + n)


def _requirement(n, at):
    return {"key": f"key-{n}", "operator": "In", "values": [VALUE]}


def _node_term(n, at):
    return {"?matchExpressions": [_requirement(n, at)]}


def _pod_term(n, at):
    return {"topologyKey": f"key-{n}", "labelSelector": {"matchLabels": {f"key-{n}": VALUE}}}


def _container(n, at):
    return {"name": f"c-{n}", "image": f"image-{n}", "resources": {"requests": {"cpu": "1m"}}}


def _variable(n, at):
    from_key = {"valueFrom": {"configMapKeyRef": {"name": "settings", "key": f"file-{n}"}}}
    return {"name": f"V{n}"} | ({"value": f"$(V{n - 1})"} if at % 2 else from_key)


def _file(n, at):
    return {"key": f"file-{n}", "path": f"folder-{n}/file"}


def _volume(n, at):
    sources = (
        {"?persistentVolumeClaim": {"claimName": f"claim-{n}"}},
        {"?configMap": {"name": "settings", "items": [_file(n, at)]}},
    )
    return {"name": f"volume-{at}"} | sources[at % 2]


def _condition(n, at):
    return {"type": f"example.com/ready-{n}", "status": "True", "reason": "Grown"}


def _disk(n, at):
    return {"monitors": [_ip(n)], "image": f"image-{n}"}


def _iscsi(n, at):
    return {"targetPortal": _ip(n), "iqn": f"iqn.2001-04.com.example:{n}"}


def _ports(n):
    return 1024 + n % 60_000


# By the message's name. One that is not here gets a name, if it has that member.
MESSAGES = {
    "AttachedVolume": lambda n, at: {"name": f"disk-{n}", "devicePath": f"/dev/{n}"},
    "CSINodeDriver": lambda n, at: {"name": f"d{n}.example.com", "nodeID": "n", "allocatable": {"count": 8}},
    "CSIPersistentVolumeSource": lambda n, at: {"driver": "example.com", "volumeHandle": f"disk-{n}"},
    "CSIVolumeSource": lambda n, at: {"driver": "example.com"},
    "CephFSPersistentVolumeSource": lambda n, at: {"monitors": [_ip(n)]},
    "CephFSVolumeSource": lambda n, at: {"monitors": [_ip(n)]},
    "ClusterTrustBundleProjection": lambda n, at: {"signerName": "example.com/a", "path": f"bundle-{n}"},
    "ConfigMapProjection": lambda n, at: {"name": "settings"},
    "ConfigMapVolumeSource": lambda n, at: {"name": "settings"},
    "Container": _container,
    "ContainerImage": lambda n, at: {"names": [f"image-{n}:latest"], "sizeBytes": 1 << 28},
    "ContainerPort": lambda n, at: {"name": f"p{n}", "containerPort": _ports(n), "hostPort": _ports(n)},
    "ContainerResizePolicy": lambda n, at: {
        "resourceName": ("cpu", "memory")[at % 2],
        "restartPolicy": "NotRequired",
    },
    "ContainerStatus": lambda n, at: {"name": f"c-{n}", "state": {"running": {}}},
    "CustomResourceColumnDefinition": lambda n, at: {"name": f"C{n}", "type": "string", "jsonPath": f".f{n}"},
    "CustomResourceDefinitionNames": lambda n, at: {"kind": "Widget", "plural": "widgets"},
    "CustomResourceDefinitionVersion": version,
    "DownwardAPIVolumeFile": lambda n, at: {
        "path": f"field-{n}",
        "fieldRef": {"fieldPath": f"metadata.labels['own-{n}']"},
    },
    "Endpoint": lambda n, at: {"addresses": [_ip(n)], "nodeName": "node-0", "conditions": {"ready": True}},
    "EndpointAddress": lambda n, at: {"ip": _ip(n)},
    "EndpointSubset": lambda n, at: {"addresses": [{"ip": _ip(n)}]},
    "EndpointPort": lambda n, at: {"name": f"port-{at}", "port": _ports(n)},
    "EnvFromSource": lambda n, at: {"prefix": f"P{n}_", "configMapRef": {"name": "few"}},
    "EnvVar": _variable,
    "FCVolumeSource": lambda n, at: {"lun": 1},
    "FlexPersistentVolumeSource": lambda n, at: {"driver": "example.com/flex"},
    "FlexVolumeSource": lambda n, at: {"driver": "example.com/flex"},
    "FreePort": lambda n, at: {"name": f"p{n}", "port": _ports(n)},
    "HTTPGetAction": lambda n, at: {"port": 80},
    "HPAScalingPolicy": lambda n, at: {"type": "Pods", "value": n, "periodSeconds": 60},
    "HTTPIngressPath": lambda n, at: {"path": f"/{n}", "pathType": "Prefix", "backend": BACKEND},
    "HostAlias": lambda n, at: {"ip": _ip(n), "hostnames": [f"host-{n}"]},
    "HostIP": lambda n, at: {"ip": _ip(n)},
    "IPBlock": lambda n, at: {"cidr": "10.0.0.0/8"},
    "ISCSIPersistentVolumeSource": _iscsi,
    "ISCSIVolumeSource": _iscsi,
    "KeyToPath": _file,
    "LabelSelector": lambda n, at: {"?matchLabels": {f"key-{n}": VALUE}},
    "LabelSelectorRequirement": _requirement,
    "LimitRangeItem": lambda n, at: {"type": f"example.com/type-{n}" if at else "Container"},
    "LoadBalancerIngress": lambda n, at: {"ip": _ip(n)},
    "ManagedFieldsEntry": lambda n, at: {"manager": f"manager-{n}", "fieldsV1": {f"f:{n}": {}}},
    "MetricSpec": lambda n, at: {"type": "Pods", "?pods": {"metric": {"name": f"metric-{n}"}}},
    "NetworkPolicyPeer": lambda n, at: {"?podSelector": {"matchLabels": {f"key-{n}": VALUE}}},
    "NetworkPolicyPort": lambda n, at: {"port": _ports(n)},
    "NodeAddress": lambda n, at: {"type": "InternalIP", "address": _ip(n)},
    "NodeSelectorRequirement": _requirement,
    "NodeSelectorTerm": _node_term,
    "OwnerReference": lambda n, at: {
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "name": f"owner-{n}",
        "uid": f"owner-{n}",
    },
    "PersistentVolumeClaim": lambda n, at: {"metadata": {"name": f"data-{n}"}, "spec": CLAIM},
    "PersistentVolumeClaimTemplate": lambda n, at: {"spec": CLAIM},
    "PodAffinityTerm": _pod_term,
    "PodFailurePolicyOnExitCodesRequirement": lambda n, at: {"operator": "In"},
    "PodFailurePolicyOnPodConditionsPattern": lambda n, at: {"type": f"example.com/lost-{n}"},
    "PodFailurePolicyRule": lambda n, at: {"action": "Count", "?onPodConditions": [{"type": f"Lost{n}"}]},
    "PodIP": lambda n, at: {"ip": _ip(n)},
    "PodReadinessGate": lambda n, at: {"conditionType": f"example.com/ready-{n}"},
    "PodResourceClaim": lambda n, at: {"name": f"device-{at}", "resourceClaimName": f"device-{n}"},
    "PolicyRule": lambda n, at: {"verbs": ["get"], "apiGroups": [""], "resources": [f"things-{n}"]},
    "PortStatus": lambda n, at: {"port": _ports(n), "protocol": "TCP"},
    "PreferredSchedulingTerm": lambda n, at: {"weight": 1, "?preference": _node_term(n, at)},
    "RBDPersistentVolumeSource": _disk,
    "RBDVolumeSource": _disk,
    "ResourceClaim": lambda n, at: {"name": f"device-{at}"},
    "ResourceHealth": lambda n, at: {"resourceID": f"device-{n}"},
    "ScopedResourceSelectorRequirement": lambda n, at: {
        "scopeName": "PriorityClass",
        "operator": "NotIn",
        "values": [f"class-{n}"],
    },
    "SecretProjection": lambda n, at: {"name": "settings"},
    "SecretVolumeSource": lambda n, at: {"secretName": "settings"},
    "SelectableField": lambda n, at: {"jsonPath": f".spec.f{n}"},
    "ServicePort": lambda n, at: {"name": f"port-{at}", "port": _ports(n), "targetPort": f"p{n}"},
    "Subject": lambda n, at: {"kind": "User", "name": f"user-{n}"},
    "SubsetPort": lambda n, at: {"name": f"port-{at}", "port": _ports(n)},
    "SuccessPolicyRule": lambda n, at: {"succeededCount": 1},
    "Sysctl": lambda n, at: {"name": f"net.setting{n}", "value": "1"},
    "Taint": lambda n, at: {"key": f"taint-{n}", "effect": ("NoSchedule", "NoExecute")[at % 2]},
    "Toleration": lambda n, at: {"key": f"taint-{n}", "operator": "Exists"},
    "TopologySelectorLabelRequirement": lambda n, at: {"key": f"key-{n}", "values": [VALUE]},
    "TopologySelectorTerm": lambda n, at: {"matchLabelExpressions": [{"key": f"key-{n}", "values": [VALUE]}]},
    "TopologySpreadConstraint": lambda n, at: {
        **_pod_term(n, at),
        "maxSkew": 5,
        "whenUnsatisfiable": ("DoNotSchedule", "ScheduleAnyway")[at % 2],
    },
    "Volume": _volume,
    "VolumeDevice": lambda n, at: {"name": f"block-{at}", "devicePath": f"/dev/{n}"},
    "VolumeMount": lambda n, at: {"name": f"volume-{at // 4}", "mountPath": f"/mnt/{n}"},
    "VolumeProjection": lambda n, at: {"?configMap": {"name": "settings", "items": [_file(n, at)]}},
    "WeightedPodAffinityTerm": lambda n, at: {"weight": 1, "podAffinityTerm": _pod_term(n, at)},
}

# By the field's name in a manifest, or by "Message.field" where that differs. A map's gives key and value.
FIELDS = {
    "accessModes": lambda n, at: ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany")[at % 3],
    "addresses": _ip,
    "EndpointSubset.addresses": MESSAGES["EndpointAddress"],
    "NodeStatus.addresses": MESSAGES["NodeAddress"],
    "allocatedResourceStatuses": lambda n, at: (f"example.com/r{n}", "NodeResizePending"),
    "args": lambda n, at: f"--flag=$(V{n})",
    "binaryData": lambda n, at: (f"bytes-{n}", "AAEC"),
    "clusterIPs": lambda n, at: f"127.96.0.{at + 1}",
    "command": lambda n, at: f"$(V{n})",
    "conditions": _condition,
    "data": lambda n, at: (f"file-{n}", "dGV4dA=="),
    "disruptedPods": lambda n, at: (f"pod-{n}", "2025-01-01T00:00:00Z"),
    "except": lambda n, at: f"{_ip(n)}/32",
    "externalIPs": _ip,
    "finalizers": lambda n, at: f"example.com/cleanup-{n}",
    "ipFamilies": lambda n, at: ("IPv4", "IPv6")[at % 2],
    "loadBalancerSourceRanges": lambda n, at: f"{_ip(n)}/32",
    "matchFields": lambda n, at: {"key": "metadata.name", "operator": "NotIn", "values": [f"node-{n}"]},
    "matchLabelKeys": lambda n, at: f"own-{n}",
    "mismatchLabelKeys": lambda n, at: f"own-{n}",
    "nameservers": _ip,
    "namespaces": lambda n, at: f"namespace-{n}" if at else "default",
    "nonResourceURLs": lambda n, at: f"/path-{n}/*",
    "podCIDRs": lambda n, at: f"10.{at}.0.0/24",
    "policyTypes": lambda n, at: ("Ingress", "Egress")[at % 2],
    "scopes": lambda n, at: ("NotTerminating", "NotBestEffort", "PriorityClass")[at % 3],
    "seconds": lambda n, at: n,
    "supplementalGroups": lambda n, at: n,
    "topologyKeys": lambda n, at: f"key-{n}",
    "values": lambda n, at: f"value-{at}",
    "ContainerRestartRuleOnExitCodes.values": lambda n, at: at + 1,
    "PodFailurePolicyOnExitCodesRequirement.values": lambda n, at: at + 1,
    "PodSpec.initContainers": lambda n, at: (
        _container(f"init-{n}", at) | ({} if at % 2 else {"restartPolicy": "Always"})
    ),
    "PersistentVolumeSpec.capacity": lambda n, at: (f"example.com/r{n}" if at else "storage", "1Gi"),
}


def message(descriptor, n, at=0):
    if make := MESSAGES.get(descriptor.name):
        return make(n, at)
    is_named = "name" in descriptor.fields_by_name and descriptor.name != "ObjectMeta"
    return {"name": f"name-{n}"} if is_named else {}


def item(member, n, at):
    """One item of a list, or one key and value of a map."""
    name = member.field.json_name
    if make := FIELDS.get(f"{member.field.containing_type.name}.{name}") or FIELDS.get(name):
        return make(n, at)
    if member.is_map:
        return (f"example.com/r{n}", "1") if member.item.message_type else (f"key-{n}", VALUE)
    return message(member.message, n, at) if member.message else f"name-{n}"

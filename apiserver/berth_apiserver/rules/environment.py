"""A container's environment, and the references to a pod's own fields that volumes use too."""

from __future__ import annotations

import re

from berth import api
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, either
from berth_apiserver.rules.formats import data_key, dns_subdomain, one_of
from berth_apiserver.rules.resources import millis
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, Default, Whole, checks, exactly_one, fields

_variable = formats.pattern(
    r"[ -<>-~]+", formats.MAX_INT32, "a variable's name", "use printable ASCII characters other than '='"
)
_resource = one_of(
    *(f"{side}.{name}" for side in ("limits", "requests") for name in ("cpu", "memory", "ephemeral-storage"))
)
_CPU_DIVISORS = ("1m", "1")
_BYTE_DIVISORS = ("1", *(f"1{unit}" for unit in "kMGTPE"), *(f"1{unit}i" for unit in "KMGTPE"))


def field_reference(*paths: str) -> Whole:
    """A fieldRef may name the pod's identity, one label or annotation, or one of these paths."""
    plain = one_of(
        *("metadata.name", "metadata.namespace", "metadata.uid", *paths),
        *("metadata.labels['KEY']", "metadata.annotations['KEY']"),
    )

    def check(reference: api.ObjectFieldSelector) -> Errors:
        if keyed := re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", reference.field_path):
            key_format = formats.qualified_name if keyed[1] == "labels" else formats.caseless_key
            return at("fieldPath", key_format(keyed[2]))
        return at("fieldPath", plain(reference.field_path))

    return Whole(check)


def _object_name(reference: api.LocalObjectReference) -> Errors:
    return at("name", dns_subdomain(reference.name))


fields(api.EnvVar, name=(REQUIRED, _variable))
fields(
    api.EnvVarSource,
    field_ref=field_reference(
        *("spec.nodeName", "spec.serviceAccountName"),
        *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
    ),
)
fields(api.EnvFromSource, prefix=_variable)
fields(api.ObjectFieldSelector, api_version=(Default("v1"), one_of("v1")))
fields(api.ResourceFieldSelector, divisor=ALWAYS)
fields(api.ConfigMapEnvSource, api.SecretEnvSource, local_object_reference=Whole(_object_name))
fields(
    api.ConfigMapKeySelector,
    api.SecretKeySelector,
    local_object_reference=Whole(_object_name),
    key=(REQUIRED, data_key),
)
checks(api.EnvVarSource)(exactly_one)


@checks(api.EnvVar)
def _value_or_source(variable: api.EnvVar) -> Errors:
    if variable.HasField("value_from") and variable.value:
        yield "valueFrom", "may not be set together with value: keep one of them"


@checks(api.EnvFromSource)
def _one_source(source: api.EnvFromSource) -> Errors:
    return exactly_one(source, "config_map_ref", "secret_ref")


@checks(api.ResourceFieldSelector)
def _resource_reference(reference: api.ResourceFieldSelector) -> Errors:
    if not reference.resource.startswith(("limits.hugepages-", "requests.hugepages-")):
        yield from at("resource", _resource(reference.resource))
    divisors = _CPU_DIVISORS if reference.resource.endswith(".cpu") else _BYTE_DIVISORS
    if millis(reference.divisor.string) and reference.divisor.string not in divisors:
        yield "divisor", f"must be {either(divisors)}"

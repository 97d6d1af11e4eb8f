"""What is grown: each field alone, each with the list that holds it, and some that are read together."""

import math
from typing import NamedTuple

from benchmarks.growth import generator
from berth.errors import BerthError
from berth.machinery import codec, limits
from berth_sim.store import Store

NOW = 1_800_000_000
_SCRATCH = Store(NOW)
# Fields of one pod spec or object, none inside another, of which one is looked up in the other.
_TOGETHER = (
    ("spec.containers.env", "spec.containers.args", "spec.containers.command"),
    ("spec.containers.env", "spec.containers.envFrom"),
    ("spec.containers", "spec.initContainers", "spec.volumes"),
    ("spec.containers", "spec.initContainers", "status.containerStatuses", "status.initContainerStatuses"),
    ("spec.containers", "spec.tolerations", "metadata.labels", "metadata.annotations"),
    ("spec.readinessGates", "status.conditions"),
    ("spec.topologySpreadConstraints", "spec.nodeSelector", "spec.tolerations", "metadata.labels"),
    ("spec.volumeClaimTemplates", "spec.template.spec.containers"),
    ("spec.ports", "spec.externalIPs", "spec.loadBalancerSourceRanges"),
    ("endpoints", "ports"),
    ("rules.verbs", "rules.apiGroups", "rules.resources", "rules.resourceNames"),
)
# What the API server says of the fields that no valid object has two items of.
_FIXED = (
    "ephemeralContainers: cannot be set in a manifest",
    "restartPolicyRules: is not supported",
    "admissionChecksStrategy: is not enforced",
    "must have exactly one value",
    "selector: is generated for each Job",
    "this cluster has only IPv4",
    "this cluster has no other family",
    "must have storage and nothing else",
    "is only for a ClusterRole",
)


class Case(NamedTuple):
    fields: tuple[generator.Field, ...]
    # Whether the second field is in each item of the first, so that their sizes multiply.
    nested: bool = False

    @property
    def kind(self):
        return self.fields[0].kind

    def __str__(self):
        if self.nested:
            outer, inner = (field.path for field in self.fields)
            return f"{self.kind.name} {outer} x {inner.removeprefix(f'{outer}.')}"
        return f"{self.kind.name} {' + '.join(field.path for field in self.fields)}"

    def tenth(self, sizes):
        """Sizes that make an object a tenth as large, or as little larger as whole numbers allow."""
        if not self.nested:
            return {field: math.ceil(size / 10) for field, size in sizes.items()}
        (outer, many), (inner, each) = sizes.items()
        fewer = math.ceil(many / math.sqrt(10))
        return {outer: fewer, inner: math.ceil(many * each / 10 / fewer)}

    def largest(self, most_items=limits.OBJECT_ITEMS):
        """The largest sizes that the API server accepts, to within 3%, and why it accepts no larger ones.

        The fields grow in step, each up to its limit. Then the last goes on alone.
        """
        sizes, reason = dict.fromkeys(self.fields, 1), ""
        for growing in dict.fromkeys((self.fields, self.fields[-1:])):
            good, bad = sizes[growing[-1]], (size := max(field.most for field in growing)) + 1
            while size > good:
                tried = sizes | {field: min(field.most, size) for field in growing}
                if why := self._refusal(tried, most_items):
                    bad, reason = size, why
                else:
                    good, sizes = size, tried
                size = max(math.isqrt(good * bad), good + 1) if bad > max(good * 1.03, good + 1) else good
        return sizes, reason

    def _refusal(self, sizes, most_items):
        if self.nested and math.prod(sizes.values()) > most_items:
            return f"the product is over {most_items}"
        try:
            stored(generator.manifest(self.kind, sizes))
        except BerthError as error:
            return str(error)
        return ""


def of(kind):
    fields = generator.fields(kind)
    by_path = {field.path: field for field in fields}
    yield from (Case((field,)) for field in fields)
    yield from (Case((field.outer, field), nested=True) for field in fields if field.outer)
    for paths in _TOGETHER:
        if all(path in by_path for path in paths):
            yield Case(tuple(by_path[path] for path in paths))


def why_fixed(refusal):
    """The words of a refusal that show that a field cannot grow. Without any, the generator is at fault."""
    return next((words for words in _FIXED if words in refusal), None)


def names_limit(refusal, field):
    return field.descriptor.json_name in refusal and "at most" in refusal


def stored(manifest, store=None):
    """The object as the API server stores it, with its status. Raises BerthError if that refuses it."""
    given, where = codec.from_manifest(manifest), store or _SCRATCH
    obj = where.create(given)
    try:
        return where.update_status(given) if "status" in manifest else obj
    finally:
        if not store:
            where.remove(obj)

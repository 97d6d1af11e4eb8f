"""PriorityClasses, and the priority that a pod gets from them."""

from berth import api
from berth.util.wording import did_you_mean
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, quote
from berth_apiserver.rules.immutability import immutable_fields
from berth_apiserver.rules.schema import Default, PriorityClasses, checks, fields, kind_rules

HIGHEST_USER_PRIORITY = 1_000_000_000
_PREEMPT = "PreemptLowerPriority"
_SYSTEM = {
    "system-cluster-critical": (2_000_000_000, "For pods that the cluster needs, on any node."),
    "system-node-critical": (2_000_001_000, "For pods that their own node needs."),
}


def system_priority_classes() -> list[api.PriorityClass]:
    """The classes that every cluster has."""
    return [
        api.PriorityClass(
            metadata=api.ObjectMeta(name=name), value=value, description=text, preemption_policy=_PREEMPT
        )
        for name, (value, text) in _SYSTEM.items()
    ]


fields(api.PriorityClass, preemption_policy=(Default(_PREEMPT), formats.preemption_policy))


@checks(api.PriorityClass)
def _reserved(priority: api.PriorityClass) -> Errors:
    name = priority.metadata.name
    if name.startswith("system-"):
        if name not in _SYSTEM or priority.value != _SYSTEM[name][0] or priority.global_default:
            yield "metadata.name", "names that start with system- are reserved for the built-in classes"
    elif priority.value > HIGHEST_USER_PRIORITY:
        yield "value", f"must be at most {HIGHEST_USER_PRIORITY}: higher values are reserved for the system"


def _global_default(classes: PriorityClasses) -> api.PriorityClass | None:
    # Two can be created at the same moment. Then the lower one counts, as in Kubernetes.
    defaults = [each for each in classes() if each.global_default]
    return min(defaults, key=lambda each: (each.value, each.metadata.name)) if defaults else None


def _admit_class(new: api.PriorityClass, old: api.PriorityClass | None, classes: PriorityClasses) -> Errors:
    if new.global_default and not (old and old.global_default):
        other = _global_default(classes)
        if other and other.metadata.name != new.metadata.name:
            yield "globalDefault", f"only one class can be the default, and {quote(other.metadata.name)} is"


def admit_pod(pod: api.Pod, old: api.Pod | None, classes: PriorityClasses) -> Errors:
    spec = pod.spec
    if old is not None:
        _restore(spec, old.spec, classes)
        return
    if name := spec.priority_class_name:
        chosen = next((each for each in classes() if each.metadata.name == name), None)
        if chosen is None:
            hint = did_you_mean(name, (each.metadata.name for each in classes()))
            yield "spec.priorityClassName", f"there is no PriorityClass {quote(name)}{hint}: create it first"
            return
    elif chosen := _global_default(classes):
        spec.priority_class_name = chosen.metadata.name
    value, policy = (chosen.value, chosen.preemption_policy or _PREEMPT) if chosen else (0, _PREEMPT)
    if spec.HasField("priority") and spec.priority != value:
        yield "spec.priority", f"comes from the PriorityClass, and is {value}: set priorityClassName instead"
    if spec.HasField("preemption_policy") and spec.preemption_policy != policy:
        yield "spec.preemptionPolicy", f"comes from the PriorityClass, and is {policy}: set it there instead"
    spec.priority, spec.preemption_policy = value, policy


def _restore(spec: api.PodSpec, old: api.PodSpec, classes: PriorityClasses) -> None:
    """A pod keeps the priority that it was created with, even if its class is gone."""
    if not spec.HasField("priority"):
        spec.priority = old.priority
    if not spec.HasField("preemption_policy"):
        spec.preemption_policy = old.preemption_policy
    if old.priority_class_name and not spec.priority_class_name:
        default = _global_default(classes)
        if default and default.metadata.name == old.priority_class_name:
            spec.priority_class_name = old.priority_class_name


kind_rules(
    api.PriorityClass,
    admit=_admit_class,
    update=immutable_fields("value", "preemption_policy"),
    generation=("value",),
)

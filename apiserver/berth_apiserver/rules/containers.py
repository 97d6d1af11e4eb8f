"""One container: its image, ports, probes, hooks and mounts."""

from berth import api
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors
from berth_apiserver.rules.formats import non_negative, one_of, port_number, relative_path
from berth_apiserver.rules.meta import PORT_OR_NAME
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Whole,
    checks,
    defaults,
    exactly_one,
    fields,
    unique,
)


def default_pull_policy(image: str) -> str:
    """An image that may change under its name is always pulled."""
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or (name and not tag and not digest) else "IfNotPresent"


def _success_threshold_is_one(probe: api.Probe) -> Errors:
    if probe.success_threshold != 1:
        yield "successThreshold", "must be 1, except in a readiness probe"


def _no_grace_period(probe: api.Probe) -> Errors:
    if probe.HasField("termination_grace_period_seconds"):
        yield "terminationGracePeriodSeconds", "may not be set: a readiness probe stops no container"


fields(
    api.Container,
    name=(REQUIRED, formats.dns_label),
    image_pull_policy=formats.pull_policy,
    ports=unique("name"),
    resources=ALWAYS,
    volume_mounts=unique("mount_path"),
    volume_devices=(unique("name"), unique("device_path")),
    liveness_probe=Whole(_success_threshold_is_one),
    startup_probe=Whole(_success_threshold_is_one),
    readiness_probe=Whole(_no_grace_period),
    termination_message_path=Default("/dev/termination-log"),
    termination_message_policy=(Default("File"), one_of("File", "FallbackToLogsOnError")),
    resize_policy=unique("resource_name"),
)
fields(
    api.ContainerPort,
    name=formats.port_name,
    container_port=(REQUIRED, port_number),
    host_port=port_number,
    protocol=(Default("TCP"), formats.protocol),
)
fields(
    api.ContainerResizePolicy,
    resource_name=(REQUIRED, one_of("cpu", "memory")),
    restart_policy=(REQUIRED, one_of("NotRequired", "RestartContainer")),
)
fields(
    api.Probe,
    initial_delay_seconds=non_negative,
    timeout_seconds=(Default(1), non_negative),
    period_seconds=(Default(10), non_negative),
    success_threshold=(Default(1), non_negative),
    failure_threshold=(Default(3), non_negative),
    termination_grace_period_seconds=formats.positive,
)
checks(api.ProbeHandler, api.LifecycleHandler)(exactly_one)
fields(api.ExecAction, command=REQUIRED)
fields(
    api.HTTPGetAction,
    path=Default("/"),
    port=(REQUIRED, PORT_OR_NAME),
    scheme=(Default("HTTP"), one_of("HTTP", "HTTPS")),
)
_header = formats.pattern(r"[-A-Za-z0-9]+", formats.MAX_INT32, "a header name", "use letters, digits and '-'")
fields(api.HTTPHeader, name=(REQUIRED, _header))
fields(api.TCPSocketAction, port=(REQUIRED, PORT_OR_NAME))
fields(api.GRPCAction, port=(REQUIRED, port_number), service=Default(""))
fields(api.SleepAction, seconds=non_negative)
fields(
    api.VolumeMount,
    name=REQUIRED,
    mount_path=REQUIRED,
    sub_path=relative_path,
    sub_path_expr=relative_path,
    mount_propagation=one_of("None", "HostToContainer", "Bidirectional"),
    recursive_read_only=one_of("Disabled", "IfPossible", "Enabled"),
)
fields(api.VolumeDevice, name=REQUIRED, device_path=(REQUIRED, formats.no_backsteps))


@defaults(api.Container)
def _pull_policy(container: api.Container) -> None:
    if not container.image_pull_policy:
        container.image_pull_policy = default_pull_policy(container.image)


@checks(api.VolumeMount)
def _mount(mount: api.VolumeMount) -> Errors:
    if mount.sub_path and mount.sub_path_expr:
        yield "subPathExpr", "may not be set together with subPath: keep one of them"
    if mount.recursive_read_only in ("IfPossible", "Enabled"):
        if not mount.read_only:
            yield "recursiveReadOnly", "needs readOnly: true"
        if mount.mount_propagation not in ("", "None"):
            yield "recursiveReadOnly", "needs a mountPropagation of None"


@checks(api.Container)
def _mounts(container: api.Container) -> Errors:
    if not container.volume_mounts:
        return
    devices = {device.name for device in container.volume_devices}
    paths = {device.device_path for device in container.volume_devices}
    for index, mount in enumerate(container.volume_mounts):
        if mount.mount_propagation == "Bidirectional" and not container.security_context.privileged:
            yield f"volumeMounts[{index}].mountPropagation", "Bidirectional needs a privileged container"
        if mount.name in devices or mount.mount_path in paths:
            yield f"volumeMounts[{index}]", "has the name or the path of one of volumeDevices"

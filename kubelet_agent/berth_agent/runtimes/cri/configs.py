"""A pod's sandbox and containers, as the runtime is asked for them. No I/O."""

from collections.abc import Mapping
from pathlib import Path

from berth import api
from berth.conventions import placement
from berth_agent.host import cgroups, oom
from berth_agent.network.names.resolvers import Resolver
from berth_agent.runtimes.cri import dns, security, slices
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from berth_agent.volumes.manager import Mount, RunOptions

HOSTS = "/etc/hosts"
# Holds all containers, so that their CPU weights count only against each other's: beside the machine's other
# processes, one that requests nothing would starve. It is relative, to stay inside the runtime's own limits.
CGROUP = "berth"
# The kernel's bounds.
_LEAST_SHARES, _MOST_SHARES = 2, 1 << 18
_PROPAGATION = {
    "HostToContainer": pb.PROPAGATION_HOST_TO_CONTAINER,
    "Bidirectional": pb.PROPAGATION_BIDIRECTIONAL,
}


def sandbox(
    pod: api.Pod, labels: Mapping[str, str], folder: Path, resolver: Resolver, *, systemd: bool
) -> pb.PodSandboxConfig:
    meta, spec = pod.metadata, pod.spec
    in_slice = slices.name(meta.uid) if slices.properties(spec) else slices.PARENT
    return pb.PodSandboxConfig(
        # A runtime wants these to be unique, and a restored copy of a cluster has the same pods.
        metadata=pb.PodSandboxMetadata(
            name=meta.name, namespace=meta.namespace, uid=f"{meta.uid}-{labels['berth.dev/cluster']}"
        ),
        hostname=dns.hostname(pod),
        log_directory=str(folder),
        dns_config=pb.DNSConfig(**resolver._asdict()),
        port_mappings=[
            pb.PortMapping(
                protocol=port.protocol or "TCP",
                container_port=port.container_port,
                host_port=port.host_port,
                host_ip=port.host_ip,
            )
            for each in (*filter(placement.is_sidecar, spec.init_containers), *spec.containers)
            for port in each.ports
            if port.host_port
        ],
        labels=labels,
        linux=pb.LinuxPodSandboxConfig(
            cgroup_parent=in_slice if systemd else CGROUP,
            security_context=security.of_sandbox(spec),
            sysctls=security.sysctls(spec),
        ),
    )


def container(
    spec: api.Container, image: pb.Image, setup: RunOptions, linux: pb.LinuxContainerConfig, hosts: Path
) -> pb.ContainerConfig:
    """A container's config, without the name, attempt and log path that `Sandbox.start` adds."""
    mounts = {HOSTS: Mount(hosts, HOSTS, linux.security_context.readonly_rootfs)}
    mounts |= {each.target: each for each in setup.mounts}
    return pb.ContainerConfig(
        # By id: a pull for another pod may move the tag after the image's user has been checked.
        image=pb.ImageSpec(image=image.id, user_specified_image=spec.image),
        command=setup.command,
        args=setup.args,
        working_dir=spec.working_dir,
        envs=[
            pb.KeyValue(key=key, value=value.encode(errors="surrogateescape"))
            for key, value in setup.env.items()
        ],
        mounts=[
            pb.Mount(
                container_path=target,
                host_path=str(each.source),
                readonly=each.read_only,
                propagation=_PROPAGATION.get(each.propagation),
            )
            for target, each in mounts.items()
        ],
        stdin=spec.stdin,
        stdin_once=spec.stdin_once,
        tty=spec.tty,
        linux=linux,
    )


def resources(
    pod: api.Pod, container: api.Container, node_memory: int, *, cgroup_v2: bool
) -> pb.LinuxContainerResources:
    requests = placement.amounts(container.resources.requests)
    limits = cgroups.limits(pod.spec, container)
    result = pb.LinuxContainerResources(
        cpu_shares=min(max(requests.get("cpu", 0) * 1024 // 1000, _LEAST_SHARES), _MOST_SHARES),
        memory_limit_in_bytes=limits.get("memory", 0),
        oom_score_adj=oom.score(pod, container, node_memory),
    )
    if millicores := limits.get("cpu"):
        result.cpu_period, result.cpu_quota = cgroups.PERIOD, cgroups.quota(millicores)
    if cgroup_v2:
        # As the kubelet does. Or the kernel would kill one process, and leave the container half alive.
        result.unified["memory.oom.group"] = "1"
    return result

"""Evictions for a pod's own storage limits, and for a node's disk."""

import pytest

from berth import Invalid, api
from berth.machinery import objects
from berth_agent import flags
from berth_agent.host import disk_usage
from berth_agent.host.disk_usage import BYTES, INODES, DiskUsage
from berth_agent.node import eviction
from berth_agent.node.eviction import Candidate, Shortage
from berth_agent.runtimes.cri import image_gc
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from tests.agent.bench import need
from tests.agent.builders import pod, shell
from tests.agent.nodes import Node
from tests.support import eventually

MIB = 1 << 20
POD = "Pod ephemeral local storage usage exceeds the total limit of containers {}."
CONTAINER = 'Container {} exceeded its local ephemeral storage limit "{}".'
VOLUME = 'Usage of EmptyDir volume "{}" exceeds the limit "{}".'


def limit(size, **more):
    return {"resources": {"limits": {BYTES: size, **more}}}


@pytest.mark.parametrize(
    ("used", "message"),
    [
        ([(2 * MIB, "a", ""), (3 * MIB, "b", "")], ""),
        ([(MIB, "a", ""), (MIB + 1, "a", "")], CONTAINER.format("a", "2Mi")),
        ([(MIB + 1, "init", "")], CONTAINER.format("init", "1Mi")),
        ([(2 * MIB, "a", ""), (2 * MIB, "", ""), (MIB + 1, "", "free")], POD.format("5Mi")),
        ([(MIB, "", "small")], ""),
        ([(9 * MIB, "", "small")], VOLUME.format("small", "1Mi")),
        ([(30 * MIB, "", "memory")], ""),
        ([(30 * MIB + 1, "", "memory")], VOLUME.format("memory", "30Mi")),
    ],
)
def test_a_pods_limits(used, message):
    volumes = {"free": {"sizeLimit": "0"}, "small": {"sizeLimit": "1Mi"}, "memory": {"medium": "Memory"}}
    spec = pod(
        "p",
        shell("", "a", **limit("2Mi", memory="10Mi")),
        shell("", "b", **limit("3Mi", memory="20Mi")),
        initContainers=[shell("", "init", **limit("1Mi", memory="1Mi"))],
        volumes=[{"name": name, "emptyDir": source} for name, source in volumes.items()],
    ).spec
    assert eviction.exceeded_limit(spec, [DiskUsage(1, size, 1, *whose) for size, *whose in used]) == message


@pytest.mark.parametrize(
    ("available", "used", "expected"),
    [
        # In MiB, of a disk of 1,000 whose threshold is 100.
        (90, [0.1, 4, 6], [4, 6]),
        (90, [0.1, 4, 5], []),
        (40, [5, 45], [45]),
        (0, [0.1, 9, 10], [10]),
        (100, [500], []),
    ],
)
def test_no_pod_is_evicted_for_what_others_have_written(available, used, expected):
    candidates = [Candidate(api.Pod(), int(each * MIB)) for each in used]
    found = eviction.worth_evicting(candidates, Shortage(BYTES, 100 * MIB, available * MIB, 1000 * MIB))
    assert [each.used // MIB for each in found] == expected


def test_images_go_least_recently_used_first_unless_pinned_used_or_fresh():
    owned = [
        (pb.Image(id="later"), 5),
        (pb.Image(id="earlier"), 4),
        (pb.Image(id="fresh"), 11),
        (pb.Image(id="pinned", pinned=True), 1),
        (pb.Image(id="used"), 1),
        (pb.Image(id="used by name", repo_digests=["app@sha256:1"]), 1),
    ]
    found = image_gc.removable(owned, {"used", "app@sha256:1"}, idle_since=10)
    assert [each.id for each in found] == ["earlier", "later"]


@pytest.mark.parametrize(("high", "low"), [(101, 80), (85, -1), (70, 80)])
def test_wrong_thresholds_for_images_are_refused(high, low, tmp_path):
    with pytest.raises(Invalid, match=r"--image-gc-\w+-threshold"):
        flags.agent("n", tmp_path, image_gc_high_threshold=high, image_gc_low_threshold=low)


def writer(mebibytes, path="data", then="exec sleep 300", **fields):
    return shell(f"head -c {mebibytes * MIB} /dev/zero >{path}; {then}", **fields)


def evicted(node, name):
    """The message, and whether the pod counts as disrupted."""
    found = eventually(lambda: (pod := node.client.get("pod", name)).status.phase == "Failed" and pod, 60)
    assert found.status.reason == "Evicted"
    return found.status.message, bool(objects.condition(found, "DisruptionTarget"))


def test_a_pod_over_its_limits_is_evicted_and_its_files_go(plane, client, tmp_path):
    need(bubblewrap=True)
    mount = {"volumeMounts": [{"name": "scratch", "mountPath": "/berth-test"}]}

    def scratch(**source):
        return [{"name": "scratch", "emptyDir": source}]

    def big_files():
        return [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size >= MIB]

    with Node(plane, client, tmp_path) as node:
        within = node.run(writer(1, "/berth-test/data", **mount, **limit("2Mi")), volumes=scratch())
        into_volume = writer(3, "/berth-test/data", **mount)
        # Leaving politely does not make it a success.
        polite = writer(3, then="trap 'exit 0' TERM; sleep 300 & wait", **limit("2Mi"))
        chatty = writer(3, "/dev/stdout", **limit("2Mi")), shell("exec sleep 300", "other", **limit("9Mi"))
        expected = {
            node.run(into_volume, volumes=scratch(sizeLimit="2Mi")): VOLUME.format("scratch", "2Mi"),
            node.run(into_volume | limit("1Mi"), volumes=scratch()): POD.format("1Mi"),
            node.run(polite, restartPolicy="Never"): POD.format("2Mi"),
            node.run(*chatty): CONTAINER.format("main", "2Mi"),
        }
        for name, message in expected.items():
            assert evicted(node, name) == (message, False)
        eventually(lambda: [path.stat().st_size for path in big_files()] == [MIB])
        assert client.get("pod", within).status.phase == "Running"


def test_an_eviction_for_a_limit_outlasts_the_agent(plane, client, tmp_path):
    script = "trap 'rm data' TERM; while :; do sleep 0.05; done"
    with Node(plane, client, tmp_path) as node:
        name = node.run(writer(2, then=script, **limit("1Mi")))
        node.until(name, lambda pod: pod.status.reason == "Evicted")
        node.start()
        assert evicted(node, name) == (POD.format("1Mi"), False)


@pytest.mark.long
def test_a_node_short_of_disk_frees_what_it_can_and_spares_the_rest(plane, client, small_disk):
    def available(resource):
        return disk_usage.disk(small_disk).space[resource].available

    with Node(plane, client, small_disk / "state") as node:
        idle = node.run(shell("exec sleep 300"))
        within = node.run(writer(6, resources={"requests": {BYTES: "7Mi"}}))
        finished, hog = node.run(writer(2, then="true"), restartPolicy="Never"), node.run(writer(4))
        files = node.run(shell("seq 500 | xargs touch; exec sleep 300"))
        node.phase(finished, "Succeeded")
        eventually(lambda: available(BYTES) < 28 * MIB and (node.files(files) / "work/500").exists())
        # Others leave 1 MiB of the 40, and 50 of the 2,000 inodes.
        (small_disk / "theirs").write_bytes(bytes(available(BYTES) - MIB))
        for number in range(available(INODES) - 50):
            (small_disk / str(number)).touch()
        node.start("--pressure-checks")

        message, disrupted = evicted(node, hog)
        assert message.startswith("The node was low on resource: ephemeral-storage. Threshold quantity: 4Mi")
        assert disrupted and "low on resource: inodes. Threshold quantity: 100," in evicted(node, files)[0]
        eventually(lambda: available(BYTES) > 6 * MIB and available(INODES) > 500)
        assert objects.condition(client.get("node", node.name), "DiskPressure").status == "True"
        phases = [client.get("pod", name).status.phase for name in (idle, within, finished)]
        assert phases == ["Running", "Running", "Succeeded"] and (small_disk / "theirs").exists()

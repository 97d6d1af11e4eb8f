"""A pod's room is free by the time that anyone can know of its end."""

import pytest

from berth.machinery import objects
from tests.agent.builders import manifest
from tests.agent.nodes import Node

OWN_PLANE = True
PODS = 50


@pytest.mark.long
def test_pods_that_each_fill_the_node_run_one_after_another_and_none_is_refused(plane, client, tmp_path):
    plane.start("scheduler", "-m", "berth_scheduler", "--connection", plane.connection_file, "--name", "only")
    container = {"name": "main", "command": ["true"], "resources": {"requests": {"cpu": "64"}}}
    spec = {"runtimeClassName": "process", "restartPolicy": "Never"}
    ended = set()
    with Node(plane, client, tmp_path, "--capacity", "cpu=64"):
        client.apply(manifest(f"short-{number}", container, **spec) for number in range(PODS))
        holder = None
        for change in client.watch("pods", timeout=100):
            pod, name = change.object, change.object.metadata.name
            if objects.is_finished(pod):
                assert pod.status.phase == "Succeeded", pod.status.message
                ended.add(name)
            elif pod.spec.node_name:
                assert holder in (None, name) or holder in ended
                holder = name
            if len(ended) == PODS:
                break
    assert len(ended) == PODS

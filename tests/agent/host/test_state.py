import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import Conflict, Invalid
from berth_agent.host import state


def claim(folder, node="n"):
    with state.claim(folder, node) as pods:
        return pods


def test_a_folder_has_one_agent_at_a_time(tmp_path):
    with state.claim(tmp_path, "n"), pytest.raises(Conflict, match="another agent"):
        claim(tmp_path)
    assert claim(tmp_path).is_dir()


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (json.dumps({"format": 3}), "newer Berth"),
        (json.dumps({"format": 1, "node": "other"}), 'of node "other"'),
        ("{", "damaged"),
    ],
)
def test_a_folder_that_is_not_this_agents_is_refused(tmp_path, marker, message):
    (tmp_path / "agent.json").write_text(marker)
    (tmp_path / "pods" / "uid").mkdir(parents=True)
    with pytest.raises(Invalid, match=message):
        claim(tmp_path)


def test_a_folder_without_pods_can_change_its_node(tmp_path):
    assert claim(tmp_path, "misspelt") == claim(tmp_path, "n")


def test_a_users_own_pods_folder_is_not_taken_over(tmp_path):
    (tmp_path / "pods").mkdir()
    with pytest.raises(Invalid, match="not an agent's"):
        claim(tmp_path)


@given(st.text() | st.sampled_from(["", ".", "..", "../x", "/etc", "a\0b"]))
def test_any_name_is_one_harmless_path_component(name):
    component = state.file_name(name)
    assert component and not set(component) & set("/.\0")


def test_discarding_follows_no_link(tmp_path):
    outside, pod = tmp_path / "outside", tmp_path / "pod"
    outside.mkdir()
    (outside / "precious").touch()
    (pod / "locked").mkdir(parents=True)
    (pod / "locked" / "link").symlink_to(outside)
    (pod / "locked").chmod(0o500)
    state.discard(pod)
    assert not pod.exists() and (outside / "precious").exists()

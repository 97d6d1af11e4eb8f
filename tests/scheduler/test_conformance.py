"""The answers recorded from kube-scheduler, against those of the `berth why` command."""

import json
import lzma
from pathlib import Path

import pytest

from berth_cli.commands.why import why

with lzma.open(Path(__file__).with_name("conformance") / "cases.jsonl.xz") as lines:
    CASES = [json.loads(line) for line in lines]


def test_all_cases_are_there():
    assert len({case["name"] for case in CASES}) == 619


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_kube_scheduler(case, tmp_path, capsys):
    def write(name, content):
        (tmp_path / name).write_text(json.dumps(content))
        return tmp_path / name

    why(
        files=[str(write("pod.json", case["pod"]))],
        cluster=[str(write("objects.json", {"apiVersion": "v1", "kind": "List", "items": case["objects"]}))],
        config=write("config.json", case["config"]) if "config" in case else None,
        output="json",
    )
    answer, expect = json.loads(capsys.readouterr().out), case["expect"]

    scores = {node["name"]: node["scores"] for node in answer["nodes"] if node["feasible"]}
    assert sorted(scores) == expect["feasible"]
    for name, wanted in expect.get("scores", {}).items():
        assert (name, nonzero(scores[name])) == (name, nonzero(wanted))
    totals = expect.get("totals") or dict.fromkeys(expect["feasible"], 0)
    assert answer["selected"] in ([name for name in totals if totals[name] == max(totals.values())] or [None])
    if "message" in expect:
        assert answer["message"].partition(" preemption:")[0] == expect["message"]
    if "preemption" in expect:
        wanted = expect["preemption"]
        assert answer["preemption"] == (wanted and {**wanted, "victims": sorted(wanted["victims"])})


def nonzero(scores):
    return {plugin: points for plugin, points in scores.items() if points}

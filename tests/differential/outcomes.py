"""What `berth plan` foresees for a scenario, in the terms in which a cluster's end is told too."""

import contextlib
import io
import json
import random
import re
import string
from collections import Counter
from pathlib import Path

from berth_cli.main import run
from tests.differential.scenarios import name_of, workload_of

_FLAGS = {"outage": "--without-node", "removal": "--remove-node"}


def outcome(running, pending, preempted):
    """From pods' names: how many of each workload's run, wait for a node, and were preempted."""
    groups = {"running": running, "pending": pending, "preempted": preempted}
    counts = Counter(f"{workload_of(name)} {state}" for state, names in groups.items() for name in names)
    return dict(sorted(counts.items()))


def is_running(pod):
    return pod.get("status", {}).get("phase") == "Running" and "deletionTimestamp" not in pod["metadata"]


def ask(folder, cluster, manifests, flags=("--seed=0",)):
    """Runs the command in this process. Its files and its command line stay in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    arguments = ["plan", "-o", "json", *flags]
    for flag, name, items in (("--cluster", "dump.json", cluster), ("-f", "change.json", manifests)):
        if items:
            (folder / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
            arguments += [flag, str(folder / name)]
    (folder / "command").write_text(f"berth {' '.join(arguments)}\n")
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        run(arguments)
    assert out.getvalue(), f"the plan failed: {err.getvalue()}"
    return json.loads(out.getvalue())


def foreseen(folder, scenario, dump, draw=0, disabled=()):
    """Draw 0 is the plan that a user would get. Any other breaks ties in another way."""
    applied, lost, names = scenario.applied, scenario.node, {}
    if draw:
        chance = random.Random(draw)
        for group in (scenario.nodes, scenario.workloads):
            own = [*map(name_of, group)]
            names |= zip(own, chance.sample(own, len(own)), strict=True)
        dump, applied, lost = _renamed([dump, applied, lost], names)
        _reorder(dump, chance)
    flags = [f"--seed={draw}", *([_FLAGS[scenario.change], lost] if lost else [])]
    # A plan has a lost node's pods come back all at once. Their controllers make them one after another.
    as_they_arrive = bool(lost) and draw % 2 == 1
    if disabled or as_they_arrive:
        flags.append(f"--config={_configuration(folder, disabled, as_they_arrive)}")
    answer = ask(folder, dump, applied, flags)
    pods = [each for each in dump if each["kind"] == "Pod" and is_running(each)]
    first = {f"{scenario.name}/{name_of(pod)}" for pod in pods if pod["spec"]["nodeName"] != lost}
    running = first - {*answer["deleted"], *answer["preempted"]} | answer["placed"].keys()
    # It also lists the pods that would never be made. Those show in how many run.
    pending = [name for name, why in answer["pending"].items() if re.match(r"0/\d+ nodes|no nodes", why)]
    found = outcome(running, pending, first.intersection(answer["preempted"]))
    return _renamed(found, {new: old for old, new in names.items()})


def _configuration(folder, disabled, as_they_arrive):
    plugins = {"multiPoint": {"disabled": [{"name": name} for name in disabled]}}
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    if as_they_arrive:
        plugins["queueSort"] = {"enabled": [{"name": "Arrival"}], "disabled": [{"name": "*"}]}
        config["pluginFiles"] = [str(Path(__file__).with_name("arrival.py"))]
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / "config.json").write_text(json.dumps(config | {"profiles": [{"plugins": plugins}]}))
    return file


def _renamed(data, names):
    """Names should mean nothing, but ties go by them, and so does the order in which lost pods return."""
    return json.loads(re.sub(r"seed\d+-node\d|load\d", lambda at: names.get(at[0], at[0]), json.dumps(data)))


def _reorder(dump, draw):
    """Mix the workloads' pods, and the queue of those that wait."""
    for pod in (each for each in dump if each["kind"] == "Pod"):
        meta = pod["metadata"]
        if meta["ownerReferences"][0]["kind"] != "StatefulSet":
            meta["name"] = f"{draw.choice(string.ascii_lowercase)}-{meta['name']}"
        if not is_running(pod):
            meta["creationTimestamp"] = f"2020-01-01T00:00:{draw.randrange(60):02}Z"
    draw.shuffle(dump)

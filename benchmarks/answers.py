"""kube-scheduler's answer to a conformance case: read from its log, and compared with the recorded one."""

import json
import re

# Logged after all scores. A pod whose volumes wait for a controller never gets as far as the bind.
_PLACED = ("Attempting to bind pod to node", "AssumePodVolumes")
_NOT_PLACED = ("Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying")
_LATER_REMARKS = re.compile(r" preemption:| no new claims to deallocate|(?<=\.) not found$")


def read(log):
    """The first decision in a JSON log at -v=10, in the form of a case's `expect`. None until it is whole."""
    scores, totals, preemption = {}, {}, None
    # The last line may be half written.
    for line in log.split("\n")[:-1]:
        entry = json.loads(line) if line.startswith("{") else {}
        match entry.get("msg"):
            case "Plugin scored node for pod":
                scores.setdefault(entry["node"], {})[entry["plugin"]] = entry["score"]
            case "Calculated node's final score for pod":
                totals[entry["node"]] = entry["score"]
            case "Preemptor Pod preempted victim Pod":
                victims = [
                    *(preemption["victims"] if preemption else ()),
                    "{namespace}/{name}".format(**entry["victim"]),
                ]
                preemption = {"node": entry["node"], "victims": sorted(victims)}
            case said if said in _PLACED and totals:
                return {"feasible": sorted(totals), "scores": scores, "totals": totals}
            case said if said in _PLACED:
                # Nodes are scored only if two or more fit.
                return {"feasible": [entry["node"]["name"]]}
            case said if said in _NOT_PLACED:
                message = shortened(entry["err"])
                return {"feasible": [], "message": message, "preemption": preemption}
    return None


def shortened(message):
    """As it is recorded."""
    return _LATER_REMARKS.split(message)[0]


def differences(recorded, answer):
    """Each way in which the two differ, in words."""
    # All else follows from the feasible set, so it would only repeat that difference.
    if recorded["feasible"] != answer["feasible"]:
        recorded, answer = ({"feasible": each["feasible"]} for each in (recorded, answer))
    return [*_differences(recorded, answer, ())]


def _differences(recorded, answer, path):
    if isinstance(recorded, dict) and isinstance(answer, dict):
        for key in sorted({*recorded, *answer}):
            yield from _differences(recorded.get(key), answer.get(key), (*path, key))
    elif recorded != answer:
        yield f"{'.'.join(path)}: recorded {json.dumps(recorded)}, got {json.dumps(answer)}"

"""The answer of `berth why` as lines for a person to read: one screen, however many nodes there are."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from berth import api
from berth.errors import NotFound
from berth.machinery import quantity
from berth.util.wording import counted
from berth_cli.terminal import TabWriter, some, visible

if TYPE_CHECKING:
    from berth_scheduler.core.why import Answer, Verdict

_WIDTH = 110
_MOST_LINES = 4
_TOP_NODES = 5
_MOST_REASONS = 8
_MOST_PARTICULARS = 3
_MOST_NAMES = 3
_MOST_VICTIMS = 8
# The parts that vary between otherwise equal failure details: a quantity or a `namespace/name`.
_QUANTITY = r"[0-9]{1,19}(?:\.[0-9]{1,9})?(?:[KMGTPE]i|[mkMGTPE])?"
_VARIABLE = re.compile(rf"(?<![^\s(])({_QUANTITY}|[a-z0-9-]+/[a-z0-9.-]+)(?![^\s,;)])")
_HEADLINES = {
    "Fits": "{pod} would go to {selected}. It fits {feasibleCount} of {nodes}.",
    "Unschedulable": "{pod} fits none of {nodes}.",
    "Held": "{pod} is held back. It fits {feasibleCount} of {nodes}.",
    "WaitsForGang": "{pod} waits for its gang. By itself it fits {feasibleCount} of {nodes}.",
    "WaitsForTurn": "{pod} waits for its turn.",
    "Placed": "{pod} is on {selected}.",
    "Pinned": "{pod} is pinned to {selected}.",
    "Finished": "{pod} has finished.",
    "OtherScheduler": "{pod} is not for this scheduler.",
    "Unsupported": "{pod} cannot be judged, and Berth would give it no node.",
    "Error": "{pod} cannot be judged: {message}",
}


class Obstacle(NamedTuple):
    reason: str
    nodes: int
    particulars: list[str]


def lines(answer: Answer) -> list[str]:
    """The lines contain unescaped user text, so print them with `terminal.echo`."""
    sections = (_summary, own_node, _scores, _obstacles, _preemption, suggestions)
    return [line for section in sections if (body := [*section(answer)]) for line in ("", *body)][1:]


def no_such_pod(name: str, namespace: str, pods: Iterable[api.Pod]) -> NotFound:
    """The error, with a hint if one of these pods has the name in another namespace."""
    elsewhere = sorted(pod.metadata.namespace for pod in pods if pod.metadata.name == name)
    hint = f" (did you mean -n {' or -n '.join(elsewhere[:_MOST_NAMES])}?)" if elsewhere else ""
    return NotFound(f'pods "{name}" not found in namespace "{namespace}"{hint}')


def _wrapped(text: str, indent: int = 0) -> list[str]:
    margin = " " * indent
    return textwrap.wrap(
        visible(text),
        _WIDTH,
        initial_indent=margin,
        subsequent_indent=f"{margin}  ",
        max_lines=_MOST_LINES,
        break_on_hyphens=False,
    )


def headline(answer: Answer) -> str:
    return _HEADLINES[answer["state"]].format_map({**answer, "nodes": counted(answer["nodeCount"], "node")})


def notes(answer: Answer) -> list[str]:
    """The answer's notes, led by what the pod waits for, unless the per-node reasons already say so."""
    wait = answer.get("wait")
    if not wait or (wait["reason"] == "Unschedulable" and not wait["message"].startswith("no room is held")):
        return answer["notes"]
    text = wait["message"]
    if wait["reason"] in ("Behind", "OverQuota") or text.startswith("over quota"):
        text = f"it is {text}"
    elif wait["reason"] == "Preempting":
        text = f"it {text}"
    return [f"{text[0].upper()}{text[1:]}.", *answer["notes"]]


def _summary(answer: Answer) -> Iterator[str]:
    yield headline(answer)
    for note in (*notes(answer), *answer.get("gaps", ())):
        yield from _wrapped(note)


def own_node(answer: Answer) -> Iterator[str]:
    for node in answer["nodes"]:
        if node["name"] == answer["selected"] and not node["feasible"]:
            yield f"As things are now, it would not fit on {node['name']}:"
            for failure in _distinct(node).items():
                yield "  " + ": ".join(filter(None, failure))


def _distinct(node: Verdict) -> dict[str, str]:
    """The particulars of each reason. Several filters may give the same one, as for a missing claim."""
    found: dict[str, str] = {}
    for failure in node["failures"]:
        found[failure["reason"]] = found.get(failure["reason"]) or failure["particulars"]
    return found


def best(answer: Answer) -> tuple[str, list[Verdict]]:
    """A title, and the few nodes whose scores are worth showing."""
    fitting = [node for node in answer["nodes"] if node["feasible"]]
    top = sorted(fitting, key=lambda node: (node["name"] != answer["selected"], -(node["total"] or 0)))
    del top[_TOP_NODES:]
    if answer["asOf"] == "placement":
        fitted = f"{answer['feasibleCount']:,} of {counted(answer['nodeCount'], 'node')}"
        return f"Scores when it was placed (it fitted {fitted})", top
    tied = sum(node["total"] == top[0]["total"] for node in fitting)
    drawn = tied > 1 and answer["state"] == "Fits"
    return f"Scores now ({tied:,} nodes tie, and the scheduler draws one)" if drawn else "Scores now", top


def _scores(answer: Answer) -> Iterator[str]:
    title, top = best(answer)
    if not top:
        return
    yield f"{title}:"
    rows: list[Sequence[object]] = [["", *(node["name"] for node in top)]]
    rows += [[plugin, *(node["scores"][plugin] for node in top)] for plugin in sorted(top[0]["scores"])]
    rows.append(["Total", *(node["total"] for node in top)])
    yield from (f"  {line}" for line in TabWriter().lines(rows))


def obstacles(answer: Answer) -> tuple[str, list[Obstacle], int]:
    """A title, the commonest reasons for which nodes are ruled out, and how many rarer ones there are."""
    refused = [node for node in answer["nodes"] if not node["feasible"]]
    overlap = any(len(_distinct(node)) > 1 for node in refused)
    remark = " (a node counts under each of its reasons)" if overlap else ""
    title = f"What rules out {counted(len(refused), 'node')}{remark}"
    reasons = sorted(_by_reason(refused).items(), key=lambda reason: (-_count(reason[1]), reason[0]))
    common = [Obstacle(reason, _count(by), [*_particulars(by)]) for reason, by in reasons[:_MOST_REASONS]]
    return title, common, len(reasons) - len(common)


def _particulars(by_particulars: Mapping[str, list[str]]) -> Iterator[str]:
    groups = grouped(by_particulars)
    for text, names in groups:
        count = f"{len(names):,}: " if len(groups) > 1 else ""
        where = some(names, _MOST_NAMES)
        yield count + (f"{text} ({where})" if text else where)


def _obstacles(answer: Answer) -> Iterator[str]:
    title, common, rarer = obstacles(answer)
    if not common:
        return
    yield f"{title}:"
    width = len(f"{common[0].nodes:,}")
    for each in common:
        yield f"  {each.nodes:>{width},}  {each.reason}"
        for text in each.particulars:
            yield from _wrapped(text, indent=width + 6)
    if rarer:
        yield f"  ... and {rarer:,} rarer reasons, which -o json lists"


def _by_reason(refused: Sequence[Verdict]) -> dict[str, dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node in refused:
        for reason, particulars in _distinct(node).items():
            found[reason][particulars].append(node["name"])
    return found


def _count(by_particulars: Mapping[str, Sequence[str]]) -> int:
    return sum(map(len, by_particulars.values()))


def grouped(by_particulars: Mapping[str, list[str]]) -> list[tuple[str, list[str]]]:
    """A few failure details, each with its nodes.

    If there are too many, amounts are merged into ranges, and the rarest details share one entry.
    """
    if len(by_particulars) > _MOST_PARTICULARS:
        by_particulars = _with_ranges(by_particulars)
    groups = sorted(by_particulars.items(), key=lambda group: (-len(group[1]), group[0]))
    if len(rest := groups[_MOST_PARTICULARS - 1 :]) > 1:
        lumped = sorted(name for _, names in rest for name in names)
        groups[_MOST_PARTICULARS - 1 :] = [("other particulars", lumped)]
    return groups


def _with_ranges(by_particulars: Mapping[str, list[str]]) -> dict[str, list[str]]:
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for text in by_particulars:
        alike[tuple(_VARIABLE.split(text)[::2])].append(text)
    merged = {}
    for words, texts in alike.items():
        spans = [_span(values) for values in zip(*map(_VARIABLE.findall, texts), strict=True)]
        text = "".join(word + span for word, span in zip(words, [*spans, ""], strict=True))
        merged[text] = sorted(name for each in texts for name in by_particulars[each])
    return merged


def _span(values: Sequence[str]) -> str:
    distinct = sorted(set(values))
    if len(distinct) == 1:
        return distinct[0]
    if any("/" in value for value in distinct):
        return f"{distinct[0]} or another"
    return f"{min(distinct, key=quantity.parse)} to {max(distinct, key=quantity.parse)}"


def preemption(answer: Answer) -> str:
    if plan := answer["preemption"]:
        victims = plan["victims"]
        evicted = f", by evicting {some(victims, _MOST_VICTIMS)}" if victims else ""
        return f"Preemption would make room on {plan['node']}{evicted}."
    remark = (answer["message"] or "").partition(" preemption: ")[2]
    return remark and f"Preemption would not help: {remark}"


def _preemption(answer: Answer) -> Iterator[str]:
    yield from [preemption(answer)] if answer["preemption"] else _wrapped(preemption(answer))


def suggestions(answer: Answer) -> Iterator[str]:
    if answer["suggestions"]:
        yield "It would fit if you:"
    elif answer["state"] == "Unschedulable" and answer["nodes"]:
        yield "No small change to the pod was found that makes it fit."
    for each in answer["suggestions"]:
        where = some(each["nodes"], _MOST_NAMES, each["nodeCount"])
        yield f"  {', and '.join(each['changes'])}: {counted(each['nodeCount'], 'node')} ({where})"

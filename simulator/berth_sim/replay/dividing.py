"""Spreads a job over several nodes, where the trace gives only its total and no node is large enough."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from berth.conventions.gangs import MAX_MEMBERS
from berth.util.wording import counted
from berth_sim.replay.trace import CPU, GPU, Amounts, Job, Trace


def divided(trace: Trace, nodes: Iterable[Amounts]) -> Trace:
    """Each such job becomes the fewest equal pods that fit a node, and have whole GPUs."""
    shapes = [dict(each) for each in {tuple(sorted(node.items())) for node in nodes}]

    @cache
    def pods_for(requests: tuple[tuple[str, float], ...]) -> int:
        roomy = (shape for shape in shapes if all(shape.get(name) for name, _ in requests))
        least = min((max(amount / shape[name] for name, amount in requests) for shape in roomy), default=1)
        gpus = dict(requests).get(GPU, 0)
        return next((pods for pods in range(math.ceil(least), MAX_MEMBERS + 1) if gpus % pods == 0), 1)

    def fitted(job: Job) -> Job:
        if not job.divisible or (pods := pods_for(tuple(job.requests.items()))) == 1:
            return job
        each = {
            name: amount * 1000 // pods / 1000 if name == CPU else amount // pods
            for name, amount in job.requests.items()
        }
        return replace(job, pods=pods, requests=each, divisible=False)

    jobs = [fitted(job) for job in trace.jobs]
    if not (count := sum(new is not old for new, old in zip(jobs, trace.jobs, strict=True))):
        return trace
    note = f"divided {counted(count, 'job')} that no one node could hold into gangs of equal pods"
    return replace(trace, jobs=jobs, notes=[*trace.notes, note])

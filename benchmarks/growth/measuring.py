"""CPU time and peak memory of each step of a process, at two sizes."""

import contextlib
import gc
import itertools
import math
import time
import tracemalloc
from functools import partial
from typing import NamedTuple

from benchmarks.growth import generator, processes
from berth.errors import BerthError

MOST_GROWTH = 15
SECONDS, BYTES = "CPU time", "memory"
# The smaller object counts as costing at least this. Below it, a clock tick or one resize of a set decides.
_FLOORS = {SECONDS: 0.0002, BYTES: 32 << 10}
# Noise only adds, so a case that seems to grow too fast is run again, and its least costs count.
_TRIES = 4
_SHRINKS = 10
_seeds = itertools.count()


class Result(NamedTuple):
    case: str
    process: str
    step: str
    unit: str
    items: int
    small: float
    large: float
    # Ten, but for rounding.
    times_larger: float

    @property
    def growth(self):
        return self.large / max(self.small, _FLOORS[self.unit]) * 10 / self.times_larger


def measure(case, sizes, chosen, seed, nodes, untraced=()):
    """The `Result` of each step of the processes, and the error of each that could not be measured."""
    results, errors = [], {}
    for _ in range(_SHRINKS):
        errors = {}
        results += _compare(case, sizes, chosen, SECONDS, seed, nodes, errors)
        traced = {name: each for name, each in chosen.items() if name not in untraced}
        results += _compare_memory(case, sizes, traced, seed, nodes, errors)
        # What is accepted at a limit may still be too large with what a controller or `apply` adds to it.
        if not errors or not all(isinstance(error, BerthError) for error in errors.values()):
            break
        chosen = {name: chosen[name] for name in errors}
        sizes = {field: math.ceil(size * 0.8) for field, size in sizes.items()}
    return results, errors


def _compare_memory(case, sizes, chosen, seed, nodes, errors):
    """A set grows fourfold at a time, so one size can be unlucky. Then a size that is a tenth less counts."""
    results = _compare(case, sizes, chosen, BYTES, seed, nodes, errors) if chosen else []
    if not (again := {each.process: chosen[each.process] for each in results if each.growth > MOST_GROWTH}):
        return results
    fewer = {field: math.ceil(size * 0.9) for field, size in sizes.items()}
    results += _compare(case, fewer, again, BYTES, seed, nodes, errors)
    worst_first = sorted(results, key=lambda each: -each.growth)
    return [*{(each.process, each.step): each for each in worst_first}.values()]


def _compare(case, sizes, chosen, unit, seed, nodes, errors):
    pair, least, results = (sizes, case.tenth(sizes)), ({}, {}), []
    count = math.prod if case.nested else sum
    many, few = (count(each.values()) for each in pair)
    for _ in range(_TRIES if unit == SECONDS else 1):
        for each, costs in zip(pair, least, strict=True):
            manifest = generator.manifest(case.kind, each, f"{seed}/{next(_seeds)}")
            for key, cost in _costs(manifest, chosen, unit, nodes, errors).items():
                costs[key] = min(cost, costs.get(key, cost))
        results = [
            # A list whose limit is below ten is held to the same bound over the growth that it has.
            Result(str(case), *key, unit, many, least[1][key], cost, max(many / few, 10))
            for key, cost in least[0].items()
            if key[0] not in errors
        ]
        chosen = {each.process: chosen[each.process] for each in results if each.growth > MOST_GROWTH}
        if not chosen:
            break
    return results


def _costs(manifest, chosen, unit, nodes, errors):
    """By process and step."""
    costs = {}

    @contextlib.contextmanager
    def timed(*key):
        began = time.thread_time()
        yield
        costs[key] = costs.get(key, 0) + time.thread_time() - began

    @contextlib.contextmanager
    def traced(*key):
        tracemalloc.start()
        try:
            yield
            costs[key] = max(costs.get(key, 0), tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    grown = processes.Grown(manifest, nodes)
    # A collection costs by what else this process holds, and falls on whichever step is running.
    gc.disable()
    for name, process in chosen.items():
        if name not in errors:
            try:
                process.run(grown, partial(timed if unit == SECONDS else traced, name))
            except Exception as error:
                errors[name] = error
    gc.enable()
    return costs

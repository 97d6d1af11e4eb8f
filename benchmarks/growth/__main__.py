"""`python -m benchmarks.growth`: does ten times the size cost at most 15 times the CPU time and memory?"""

import argparse
import collections
import gc
import multiprocessing
import random
import re
import sys
from operator import attrgetter

from benchmarks.growth import cases, generator, measuring, processes, refusals
from benchmarks.growth.measuring import BYTES, MOST_GROWTH, SECONDS
from benchmarks.report import Table, progress
from berth.machinery import kinds

_FLOODS = 12
# Without --full, a list and those in its items grow to this product.
_MOST_NESTED = 2000
_NODE_RULES = re.compile("nodeAffinity|nodeSelector|tolerations")
_POD_RULES = re.compile("affinity|topologySpread|nodeSelector|Pod spec.containers")


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    add = parser.add_argument
    add("--process", action="append", choices=[*processes.ALL, "refusals"], help="only this one")
    add("--kind", action="append", type=kinds.find, help="only this one, such as pod or ds")
    add("--field", default="", type=re.compile, help="only the cases whose name has this regular expression")
    add("--full", action="store_true", help="each field at every place, and products up to an object's limit")
    add("--nodes", type=int, default=4, help="in the cluster around the object")
    add("--seed", type=int, default=0)
    add("--jobs", type=int, default=2, help="processes that measure at once")
    add("--verbose", action="store_true", help="print every measurement")
    return parser.parse_args()


def _work(flags):
    """Each case, with the processes to run it in."""
    found = [case for kind in flags.kind or generator.writable_kinds() for case in cases.of(kind)]
    # Of cases that run the same code, a pod's is taken, or else the seed picks one.
    random.Random(flags.seed).shuffle(found)
    seen = set()
    for case in sorted(found, key=lambda case: case.kind.name != "Pod"):
        names = [
            name
            for name, process in processes.ALL.items()
            if name in (flags.process or [name]) and issubclass(case.kind.message, process.reads)
            if flags.full or _sameness(case, name) not in seen
        ]
        if names and flags.field.search(str(case)):
            seen.update(_sameness(case, name) for name in names)
            yield case, names


def _sameness(case, process):
    """Cases for which this is equal run the same code of the process."""
    # Of a product, the inner field and the type of the outer one's items.
    declared = tuple(field.descriptor for field in case.fields)
    declared = (declared[0].message_type, declared[1]) if case.nested else declared
    in_template = case.fields[0].path.startswith("spec.template.spec.")
    if process not in ("scheduler", "controller"):
        return process, declared
    # These two read a selector or metadata by where it stands. Of templates, only a DaemonSet's is placed.
    if in_template:
        is_placed = (process, case.kind.name) == ("controller", "DaemonSet") and _NODE_RULES.search(str(case))
        return process, declared, str(case) if is_placed else "template"
    is_placed = process == "scheduler" and _POD_RULES.search(str(case))
    return process, declared, str(case) if is_placed else case.kind


def _run(index):
    case, names = _WORK[index]
    sizes, reason = case.largest() if _FLAGS.full else case.largest(_MOST_NESTED)
    if min(sizes.values()) == 1:
        return [], [(str(case), reason)] * (len(case.fields) == 1), []
    # Tracing memory makes code five times slower. These two only walk an object, and would take half the run.
    untraced = ("apiserver", "cli") if case.nested and not _FLAGS.full else ()
    chosen = {name: processes.ALL[name] for name in names}
    results, errors = measuring.measure(case, sizes, chosen, _FLAGS.seed, _FLAGS.nodes, untraced)
    return (
        results,
        [],
        [f"{case} is accepted, but {name} fails: {why!r:.300}" for name, why in errors.items()],
    )


def _line(result):
    scale, unit = (1e3, "ms") if result.unit == SECONDS else (2**-10, "KiB")
    return (
        f"{result.process} {result.step}: {result.growth:.1f} times the {result.unit} "
        f"({result.small * scale:,.1f} to {result.large * scale:,.1f} {unit}) "
        f"at {result.items:,} of {result.case}"
    )


def _growth(flags):
    results, fixed, faults = [], collections.defaultdict(list), []
    gc.freeze()
    with multiprocessing.get_context("fork").Pool(flags.jobs) as pool:
        for done, (measured, not_grown, failed) in enumerate(pool.imap_unordered(_run, range(len(_WORK)))):
            if done % 100 == 0:
                progress(f"{done} of {len(_WORK)} cases")
            for each in measured:
                if flags.verbose or each.growth > MOST_GROWTH:
                    print(_line(each), flush=True)
            results += measured
            faults += failed
            for case, reason in not_grown:
                if why := cases.why_fixed(reason):
                    fixed[why].append(case)
                else:
                    faults.append(f"{case} could not be grown: {reason[:300]}")
    for why, names in fixed.items():
        print(
            f"Not grown, since the API server says {why!r}: {min(names, key=len)} and {len(names) - 1} more"
        )
        print(*(f"  {name}\n" for name in sorted(names) if flags.verbose), sep="", end="")
    results.sort(key=attrgetter("growth"), reverse=True)
    print(*faults, sep="\n")

    table = Table("Step", "Cases", "Worst growth of CPU time", "Of memory", "Most ms", "At")
    steps = collections.defaultdict(lambda: {SECONDS: [], BYTES: []})
    for each in sorted(results, key=lambda each: [*processes.ALL].index(each.process)):
        steps[f"{each.process}: {each.step}"][each.unit].append(each)
    for title, by_unit in steps.items():
        worst = [by_unit[unit][0].growth if by_unit[unit] else 0 for unit in (SECONDS, BYTES)]
        slowest = max(by_unit[SECONDS], key=attrgetter("large"))
        figures = len(by_unit[SECONDS]), *worst, slowest.large * 1000, slowest.case
        table.add(title, *figures, target=f"at most {MOST_GROWTH}", met=max(worst) <= MOST_GROWTH)
    print(table)
    return table.all_met and not faults


def _refusals(flags):
    found = (field for kind in flags.kind or generator.writable_kinds() for field in generator.fields(kind))
    # A new object's status is dropped, whatever it holds.
    sent = (each for each in found if flags.field.search(str(each)) and not each.path.startswith("status."))
    fields = [*{field.descriptor: field for field in sent}.values()]
    floods = random.Random(flags.seed).sample(fields, min(_FLOODS, len(fields)))
    progress(f"{len(fields)} fields past their limits")
    table, ways = (
        Table("Refused", "Fields", "Most seconds", "Of the server's CPU"),
        collections.defaultdict(list),
    )
    for way, field, seconds, cpu, message in refusals.run(fields, floods, flags.seed):
        is_met = seconds < refusals.MOST_SECONDS and cases.names_limit(message, field)
        if flags.verbose or not is_met:
            print(f"{way}: {field}: after {seconds:.2f} s, {cpu:.2f} s of CPU: {message[:300]}")
        ways[way].append((seconds, cpu, is_met))
    for way, answers in ways.items():
        target = f"by name within {refusals.MOST_SECONDS} s and {refusals.CAP_BYTES >> 20} MiB"
        waits, costs, verdicts = zip(*answers, strict=True)
        table.add(way, len(answers), max(waits), max(costs), target=target, met=all(verdicts))
    print(f"\n{table}")
    return table.all_met


if __name__ == "__main__":
    # Descriptors can't be pickled, so the workers inherit these.
    _FLAGS = _arguments()
    _WORK = [*_work(_FLAGS)]
    parts = [_growth] * bool(_WORK) + [_refusals] * ("refusals" in (_FLAGS.process or ["refusals"]))
    if not parts:
        sys.exit("no case matches")
    sys.exit(not all([part(_FLAGS) for part in parts]))  # noqa: C419 - every part must run

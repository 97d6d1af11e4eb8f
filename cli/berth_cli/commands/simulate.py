"""`berth simulate`."""

import contextlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, TextIO

from typer import Option

from berth.errors import Invalid
from berth.util import files as safe_files
from berth_cli import terminal
from berth_cli.output import formats
from berth_cli.parsing import options
from berth_cli.resources import targets


def simulate(
    trace: Annotated[
        str, Option(metavar="FILE", help="SWF, CSV, `sacct --parsable2`, or a dump of finished Jobs or pods.")
    ],
    column: Annotated[
        list[str] | None, Option(metavar="FIELD=TITLE", help="Which column holds a field. Repeatable.")
    ] = None,
    time_unit: Annotated[
        str, Option(metavar="UNIT", help="Of a table's plain times: ms, s, m, h or d.")
    ] = "",
    cluster: Annotated[
        list[str] | None, Option(metavar="PATH", help="Run on the nodes of this dump. Repeatable.")
    ] = None,
    nodes: Annotated[int | None, Option(metavar="N", min=1, help="Run on this many of --node-size.")] = None,
    node_size: Annotated[str, Option(metavar="AMOUNTS", help="As in cpu=32,memory=256Gi,gpu=8.")] = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
    config: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A scheduler configuration. Repeat it to compare.")
    ] = None,
    namespace_per_user: Annotated[
        bool | None,
        Option("--namespace-per-user/--one-namespace", help="By default, only SWF has one namespace."),
    ] = None,
    seed: options.Seed = None,
    jobs: Annotated[Path | None, Option(metavar="CSV", help="Write each job's times to this file.")] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a page with plots to this file.")
    ] = None,
    output: options.Report = None,
) -> None:
    """Replay a workload trace through the scheduler, and say how long its jobs would wait.

    It needs no running cluster. -f adds objects such as PriorityClasses and ResourceQuotas.
    """
    from berth_cli.output import simulate_text
    from berth_cli.resources import snapshot
    from berth_sim.replay import dividing, job_times, readers, scenario, statistics, tables
    from berth_sim.replay.nodes import size_of, sizes

    options.check_stdin([trace], cluster, files)
    _check_outputs(
        [*filter(None, (jobs, report))], [trace, *(cluster or ()), *(files or ()), *(config or ())]
    )
    size = size_of(node_size) if node_size else None
    # Without --config, use the built-in profile and not the local cluster's, as for a dump.
    paths: Sequence[Path | None] = config if config else (None,)
    policies = [(str(path or "default"), snapshot.profiles(path, [trace], seed)) for path in paths]
    read = readers.read(trace, column or (), time_unit)
    store = scenario.cluster_for(
        read,
        snapshot.cluster(cluster) if cluster else None,
        nodes,
        size,
        targets.load(files, recursive) if files else [],
        lambda text: terminal.note(f"Warning: {text}"),
    )
    read = dividing.divided(read, sizes(store))
    for remark in tables.remarks(read):
        terminal.note(f"note: {remark}")
    progress = terminal.Progress(period=5)
    runs = [scenario.run(read, store, *each, namespace_per_user, progress) for each in policies]
    summary = statistics.summary(read, runs)
    formats.report(summary, output, partial(simulate_text.lines, summary))
    if jobs:
        _write(jobs, job_times.render(runs))
    if report:
        from berth_sim.replay import report as page

        _write(report, page.render(read, runs))


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[str | Path]) -> None:
    """Reject unusable output paths now, because the replay may take minutes."""
    taken = {*map(os.path.realpath, inputs)}
    for path in outputs:
        real = Path(os.path.realpath(path))
        if path.is_dir():
            raise Invalid(f"cannot write {path}: it is a folder")
        if _is_stream(path) or _standard_stream(path):
            continue
        if str(real) in taken:
            raise Invalid(f"cannot write {path}: another flag names that file too")
        if not real.parent.is_dir() or not os.access(real.parent, os.W_OK):
            raise Invalid(f"cannot write {path}: its folder is missing or read-only")
        taken.add(str(real))


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _standard_stream(path: Path) -> TextIO | None:
    """Our stdout or stderr, if the path leads to it. After `>> log`, /dev/stdout is a regular file."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(stream.fileno())):
                return stream
    return None


def _write(path: Path, text: str) -> None:
    if stream := _standard_stream(path):
        stream.buffer.write(text.encode())
        stream.buffer.flush()
        return
    if _is_stream(path):
        path.write_bytes(text.encode())
        return
    os.umask(mask := os.umask(0o077))
    with safe_files.replacing(path.resolve()) as file:
        os.fchmod(file.fileno(), 0o666 & ~mask)
        file.write(text.encode())

"""`berth drill`: break a throwaway cluster, and check that Berth keeps its promises."""

from typing import Annotated, Any, Literal

import typer

from berth.errors import Invalid
from berth.util.wording import did_you_mean
from berth_cli import terminal
from berth_cli.output import formats

# Enough nodes for the largest burst of pods that a drill creates.
_FEWEST_NODES = 30


def drill(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="The drills to run. Default: all.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the faults' timing, and chaos's mix.")] = 1,
    repeat: Annotated[int, typer.Option(metavar="N", min=1, help="How often to inject each fault.")] = 1,
    duration: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, help="How long chaos and saturation go on.")
    ] = 60,
    simulated_nodes: Annotated[
        int, typer.Option(metavar="N", min=_FEWEST_NODES, help="Nodes besides the one real one.")
    ] = _FEWEST_NODES,
    list_: Annotated[bool, typer.Option("--list", help="Only show the drills' names.")] = False,
    output: Annotated[
        Literal["json"] | None, typer.Option("--output", "-o", help="Print this instead of text.")
    ] = None,
) -> None:
    """Break a throwaway cluster under load, and check that no promise is broken.

    Each drill starts an --ha cluster of its own in a temporary folder, and never touches yours. It
    prints a timeline, the pause in scheduling and a verdict. Exits with 1 if any drill fails.
    """
    from berth_deploy import etcd_binary
    from berth_deploy.drills import runner
    from berth_deploy.drills.faults import DRILLS

    for name in names or ():
        if name not in DRILLS:
            hint = did_you_mean(name, DRILLS)
            raise Invalid(f'there is no drill "{name[:80]}"{hint}: `berth drill --list` shows them')
    chosen = {name: DRILLS[name] for name in names or DRILLS}
    if list_:
        listed = [{"name": name, "summary": each.summary} for name, each in chosen.items()]
        if output:
            terminal.write(formats.as_json({"drills": listed}))
        else:
            terminal.echo(
                terminal.TabWriter().lines([("NAME", "FAULT"), *([*row.values()] for row in listed)])
            )
        return

    def show(text: str) -> None:
        if output:
            terminal.note(text)
        else:
            terminal.echo(text.split("\n"))

    options = runner.Options(etcd_binary.find(terminal.note), simulated_nodes, seed, repeat, duration)
    found = []
    for name, each in chosen.items():
        show(f"{name}: {each.summary}")
        found.append(
            runner.run(name, each, options, lambda at, text: show(f"{at:9.2f} s  {text}")).document()
        )
        show(_verdict(found[-1]))
    passed = all(each["passed"] for each in found)
    if output:
        terminal.write(formats.as_json({"seed": seed, "passed": passed, "drills": found}))
    else:
        terminal.echo(_table(found))
    if not passed:
        raise typer.Exit(1)


def _verdict(found: dict[str, Any]) -> str:
    if found["passed"]:
        counts = "{revisions:,} revisions, {binds:,} binds, {acknowledgedWrites:,} acknowledged writes"
        return f"Passed. Checked {counts} and {{watchEvents:,}} watch events.\n".format(**found["checked"])
    broken = "".join(f"  {each['promise']}: {each['detail']}\n" for each in found["violations"])
    return f"FAILED. These promises were broken:\n{broken}The processes' logs are in {found['logs']}\n"


def _table(found: list[dict[str, Any]]) -> list[str]:
    def seconds(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f} s"

    rows = [["DRILL", "VERDICT", "ROUNDS", "MEDIAN PAUSE", "LONGEST PAUSE"]]
    for each in found:
        longest = max(filter(None, (round["pauseSeconds"] for round in each["rounds"])), default=None)
        verdict, rounds = "passed" if each["passed"] else "FAILED", str(len(each["rounds"]))
        rows.append([each["name"], verdict, rounds, seconds(each["medianPauseSeconds"]), seconds(longest)])
    return terminal.TabWriter().lines(rows)

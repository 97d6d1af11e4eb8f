"""Arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from berth.errors import Invalid
from berth.machinery import durations
from berth_cli.parsing import suggestions

LARGEST_INT32 = 2**31 - 1


class DryRun(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"

    @property
    def suffix(self) -> str:
        """What follows each line of the report."""
        return {"none": "", "client": " (dry run)", "server": " (server dry run)"}[self]


Resources = Annotated[
    list[str] | None,
    Argument(
        metavar="[TYPE [NAME...] | TYPE/NAME...]",
        help="As in: pods, pod a b, pod/a svc/b, pv,pvc or all.",
        autocompletion=suggestions.resources,
    ),
]
Namespace = Annotated[
    str,
    Option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="The namespace, if not `default`.",
        autocompletion=suggestions.namespaces,
    ),
]
OnlyNamespace = Annotated[
    str,
    Option(
        "-n",
        "--namespace",
        metavar="NAME",
        help="Only this namespace.",
        autocompletion=suggestions.namespaces,
    ),
]
Queue = Annotated[str, Option("-q", "--queue", metavar="NAME", help="Only this LocalQueue or ClusterQueue.")]
AllNamespaces = Annotated[bool, Option("-A", "--all-namespaces", help="Look in every namespace.")]
Everything = Annotated[bool, Option("--all", help="Every object of the type in the namespace.")]
Selector = Annotated[
    str, Option("-l", "--selector", metavar="SELECTOR", help="By label: app=web,tier in (a,b),!old.")
]
FieldSelector = Annotated[
    str, Option("--field-selector", metavar="SELECTOR", help="By field: status.phase=Running.")
]
Files = Annotated[
    list[str] | None,
    Option("-f", "--filename", metavar="PATH", help="A manifest, a folder, or - for stdin. Repeatable."),
]
Recursive = Annotated[bool, Option("-R", "--recursive", help="Read the folders within folders too.")]
IgnoreNotFound = Annotated[bool, Option("--ignore-not-found", help="A missing object is no error.")]
GracePeriod = Annotated[
    int,
    Option(
        metavar="SECONDS", help="Seconds that a pod gets to stop; -1 for its own setting.", max=LARGEST_INT32
    ),
]
Timeout = Annotated[str, Option(metavar="DURATION", help="How long to wait; 0 for ever.")]
Nodes = Annotated[
    list[str] | None,
    Argument(metavar="[NODE...]", help="Nodes, as NAME or node/NAME.", autocompletion=suggestions.nodes),
]
Pod = Annotated[
    str, Argument(metavar="(POD | TYPE/NAME)", help="A pod, or a workload.", autocompletion=suggestions.pods)
]
DryRunFlag = Annotated[DryRun, Option("--dry-run", help="Change nothing: check here, or on the server.")]
Dumps = Annotated[
    list[str] | None,
    Option(
        "--cluster", metavar="PATH", help="Use this dump, or - for stdin, and no running cluster. Repeatable."
    ),
]
Kubeconfig = Annotated[
    str | None,
    Option("--kubeconfig", metavar="FILE", help="Read this Kubernetes cluster, and not Berth's own."),
]
Context = Annotated[
    str,
    Option("--context", metavar="NAME", help="The same, for a context of that or of kubectl's kubeconfig."),
]
Config = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="Answer as a scheduler with this configuration would."),
]
Seed = Annotated[
    int | None,
    Option(metavar="N", min=0, max=LARGEST_INT32, help="Draws ties, in place of the configuration's."),
]
Report = Annotated[
    Literal["json", "yaml", "wide"] | None,
    Option("-o", "--output", help="Print the whole answer; wide is as text."),
]


def seconds(duration: str) -> float:
    if (length := durations.seconds(duration)) is None:
        raise Invalid(f'"{duration}" is not a duration: write it with a unit, as in 30s, 5m or 1h30m')
    return length


def scope(namespace: str, queue: str) -> str:
    """What -n and --queue have picked, as the end of a sentence."""
    return f" in {namespace} namespace" * bool(namespace) + f" for the queue {queue}" * bool(queue)


def check_stdin(*paths: list[str] | None) -> None:
    if sum((each or []).count("-") for each in paths) > 1:
        raise Invalid("standard input can be read only once: give - to just one flag")

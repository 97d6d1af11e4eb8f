import contextlib
import io
import subprocess
import sys

import pytest

from berth import Invalid
from berth_cli import main
from berth_cli.commands import delete, label, wait
from berth_cli.parsing import arguments, options
from berth_cli.resources import targets

FLAGS = main.flags(main.load())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n x get pods", "get -n x pods"),
        ("-n logs -A get pods", "get -n logs -A pods"),
        ("get pods -o=wide -l=a=b", "get pods -o wide -l a=b"),
        ("get pods -oyaml -la=b", "get pods -oyaml -la=b"),
        ("get pods -l -o=x", "get pods -l -o=x"),
        ("get pods -A=false --watch=True", "get pods --watch"),
        ("delete pod a --wait=false", "delete pod a --no-wait"),
        ("apply --dry-run -f -", "apply --dry-run client -f -"),
        ("logs -f web", "logs -f web"),
        ("get -- -o=x", "get -- -o=x"),
        ("--help", "--help"),
        ("", "--help"),
        ("help get", "get --help"),
        ("--version", "version"),
    ],
)
def test_kubectl_spellings(typed, meant):
    assert arguments.normalize(typed.split(), FLAGS) == meant.split()


@pytest.mark.parametrize(
    ("words", "flags", "expected"),
    [
        ("po", {}, [("Pod", "default", "")]),
        ("pods", {"all_namespaces": True}, [("Pod", "", "")]),
        ("pod a b a", {}, [("Pod", "default", "a"), ("Pod", "default", "b")]),
        ("deploy.apps/a no/b", {}, [("Deployment", "default", "a"), ("Node", "", "b")]),
        ("pv,pvc", {}, [("PersistentVolume", "", ""), ("PersistentVolumeClaim", "default", "")]),
        ("pods", {"everything": False, "labels": "a"}, [("Pod", "default", "")]),
    ],
)
def test_targets(words, flags, expected):
    wanted = targets.parse(words.split(), "", **flags).wanted
    assert [(each.kind.name, each.namespace, each.name) for each in wanted] == expected


@pytest.mark.parametrize(
    ("words", "flags", "complaint"),
    [
        ([], {}, "must specify the type"),
        (["podz"], {}, "did you mean"),
        (["pod", "pod/a"], {}, "not TYPE/NAME"),
        (["pod/"], {}, "not TYPE/NAME"),
        (["pod", ""], {}, "may not be empty"),
        (["pod", "a"], {"labels": "x"}, "together with a selector"),
        (["pod", "a"], {"all_namespaces": True}, "across all namespaces"),
        (["pods"], {"everything": False}, "no name was specified"),
        (["pods"], {"everything": False, "labels": " "}, "no name was specified"),
        (["pods"], {"files": ["x"]}, "takes no type"),
    ],
)
def test_unclear_targets_are_refused(words, flags, complaint):
    with pytest.raises(Invalid, match=complaint):
        targets.parse(words, "", **flags)


@pytest.mark.parametrize(
    ("text", "seconds"), [("0", 0), ("1m30s", 90), ("1.5h", 5400), ("250ms", 0.25), ("-1s", -1)]
)
def test_durations(text, seconds):
    assert options.seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "1d", "s", "1s "])
def test_bad_durations(text):
    with pytest.raises(Invalid, match="not a duration"):
        options.seconds(text)


@pytest.mark.parametrize(
    ("period", "now", "force", "grace"),
    [
        (-1, False, False, None),
        (5, False, False, 5),
        (0, False, False, 1),
        (-1, True, False, 1),
        (0, False, True, 0),
    ],
)
def test_only_force_gives_no_grace(period, now, force, grace):
    assert delete.grace_seconds(period, now, force) == grace


@pytest.mark.parametrize(
    ("typed", "word", "after"),
    [
        ("b=2", "labeled", {"a": "1", "b": "2"}),
        ("a=1", "not labeled", {"a": "1"}),
        ("a-", "unlabeled", {}),
        ("b-", "not labeled", {"a": "1"}),
        ("a- example.com/b=", "labeled", {"example.com/b": ""}),
    ],
)
def test_label_changes(typed, word, after):
    resources, changes = label.split(["pod/x", *typed.split()])
    labels = {"a": "1"}
    assert (resources, label.relabel(labels, changes, overwrite=False), labels) == (["pod/x"], word, after)


@pytest.mark.parametrize(
    ("goal", "met"),
    [
        ("condition=ready", True),
        ("condition=Ready=False", False),
        ("condition=Available=false", True),
        ("condition=Stale", False),
        ("condition=Absent=False", False),
        ("jsonpath={.status.phase}=Running", True),
        ("jsonpath=.status.phase=Pending", False),
        ("jsonpath={.metadata.generation}=2", True),
        ('jsonpath={.status.conditions[?(@.type=="Ready")].status}=True', True),
        ("jsonpath={.status.conditions[7].status}=True", False),
        ("jsonpath={.status.phase}", True),
        ("jsonpath={.status.podIP}", False),
    ],
)
def test_goals(goal, met):
    conditions = [
        {"type": "Ready", "status": "True"},
        {"type": "Available", "status": "False", "observedGeneration": 2},
        {"type": "Stale", "status": "True", "observedGeneration": 1},
    ]
    manifest = {"metadata": {"generation": 2}, "status": {"phase": "Running", "conditions": conditions}}
    assert wait.parse_goal(goal)(manifest) is met


@pytest.mark.parametrize("goal", ["ready", "condition=", "condition=Ready=", "jsonpath=", "jsonpath={.a}="])
def test_bad_goals(goal):
    with pytest.raises(Invalid, match="cannot wait for"):
        wait.parse_goal(goal)


def test_start_up_imports_no_heavy_library():
    code = (
        "import sys, berth_cli.main as m; m.load(); print({'grpc', 'yaml', 'rich', 'numpy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.fixture(scope="module")
def overview():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main.run([]) == 0
    return printed.getvalue()


@pytest.mark.parametrize("command", FLAGS)
def test_every_command_has_a_whole_summary_and_a_page(command, overview, capsys):
    assert main.run([command, "--help"]) == 0
    _, page = capsys.readouterr().out.split(f"Usage: berth {command} ")
    summary = " ".join(overview.partition(f"\n  {command} ")[2].split()).partition(".")[0]
    assert summary and f"{summary}." in " ".join(page.split())
    assert "..." not in overview.partition("\n")[2] and "<str>" not in page and "list[" not in page


@pytest.mark.parametrize(
    ("typed", "said"), [("rollout", "Choose from: status, history,"), ("-n a edit pod b", "kubectl's works")]
)
def test_a_slip_is_told_what_to_type(typed, said, capsys):
    assert main.run(typed.split()) == 1 and said in capsys.readouterr().err

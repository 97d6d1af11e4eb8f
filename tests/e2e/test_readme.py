"""Types the README's commands into a shell, and uses the cluster that they start as the manual says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import Cluster, require

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("readme") / "a folder with spaces") as cluster:

        def run(script):
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            environment = os.environ | cluster.environment | {"PATH": path, "no_proxy": "*"}
            done = subprocess.run(
                ["bash", "-ec", script], cwd=CHECKOUT, env=environment, capture_output=True, text=True
            )
            assert not done.returncode, done.stdout + done.stderr
            return done.stdout

        yield run


def test_the_readmes_commands(shell):
    require("curl")
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)
    # That one would ask the Kubernetes cluster of whoever runs the tests.
    script = "".join(each for each in blocks if "kubectl berth" not in each)
    # We are in that one.
    output = shell(script.replace("\nmake test", "\n# make test"))
    assert re.search(r"^hello from hello-\S+ on node-\d$", output, re.MULTILINE)
    assert re.search(r"at hello:8080:\nhello from hello-", output)
    assert "deployment.apps/hello scaled" in output and "It would fit if you:" in output


def test_the_example_clients(shell):
    shell("berth up")
    assert shell("python examples/client.py").endswith("42\n")
    assert re.fullmatch(r"from-grpc is on node-\d\n", shell("python examples/grpc_client.py"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("dr", "drill drain"),
        ("get depl", "deployments"),
        ("get pods --so", "--sort-by"),
        ("describe node node-2", "node-2"),
        ("cordon node-", "node-1 node-2 node-3"),
        ("get pods -n kube-s", "kube-system"),
        ("get sa/", "sa/default"),
        ("get clusterroles system", ""),
        ("get nonsense x", ""),
    ],
)
def test_bash_completes(shell, typed, offered):
    script = f"""
        source <(berth completion bash)
        COMP_WORDS=(berth {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _berth_completion berth; echo "${{COMPREPLY[*]}}"
    """
    assert shell(script).split() == offered.split()

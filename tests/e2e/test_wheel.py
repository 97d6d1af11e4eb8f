"""The built wheel is whole: it runs the example with the checkout out of reach."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import grpc
import pytest

from tests.support import etcd_path

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.long
def test_an_installed_wheel_runs_the_example(tmp_path):
    def run(*command):
        environment = os.environ | {"BERTH_HOME": str(tmp_path / "home"), "BERTH_ETCD": str(etcd_path())}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    python, berth = tmp_path / "venv/bin/python", tmp_path / "venv/bin/berth"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # Borrow the dependencies, to need no network. This leaves out their .pth files, and so the checkout.
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(str(Path(grpc.__file__).parents[1]))
    assert run(python, "-c", "import berth; print(berth.__file__)").startswith(str(packages))
    assert "near or far from" in run(berth, "explain", "pod.spec.affinity")

    run("env", f"BERTH_HOME={tmp_path / 'machine'}", berth, "init", "cp-1=127.0.0.1")
    assert f"ExecStart={python} " in (tmp_path / "machine/systemd/berth-agent.service").read_text()

    try:
        run(berth, "up", "--nodes=1")
        run(berth, "apply", "-f", CHECKOUT / "examples/hello.yaml")
        run(berth, "wait", "--for=jsonpath={.status.readyReplicas}=3", "deployment/hello")
        assert run(berth, "get", "pods").count("Running") == 3
    finally:
        run(berth, "down")

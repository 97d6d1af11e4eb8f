"""Every chart in the folder $CHARTS, through its whole life with Helm's default flags, on simulated pods."""

import os
from pathlib import Path

import pytest

from tests import support
from tests.apiserver.gateway.programs import Program

FOLDER = Path(os.environ["CHARTS"]).absolute()
CHARTS = sorted([*(each.parent for each in FOLDER.glob("*/Chart.yaml")), *FOLDER.glob("*.tgz")])


def test_there_are_charts():
    assert CHARTS, f"{FOLDER} has no chart folders and no .tgz files"


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("chart", CHARTS, ids=lambda chart: chart.name)
def test_chart(chart, tmp_path):
    # A cluster each, since charts leave their definitions behind, and may disagree on them.
    with support.running_cluster() as cluster:
        kubeconfig = tmp_path / "kubeconfig"
        kubeconfig.touch(0o600)
        kubeconfig.write_text(cluster.berth("kubeconfig").stdout)
        helm, kubectl = (Program(name, kubeconfig, "app", timeout=330) for name in ("helm", "kubectl"))

        helm.warns(f"install demo {chart} --create-namespace --wait")
        helm.warns(f"upgrade demo {chart} --wait")
        helm.warns("rollback demo 1 --wait")
        assert [row[0] for row in helm.table("history demo")[1:]] == ["1", "2", "3"]
        phases = kubectl("get pods -o jsonpath={.items[*].status.phase}").split()
        assert {*phases} <= {"Running", "Succeeded"}

        helm.warns("uninstall demo --wait")
        support.eventually(lambda: not kubectl("get deployments,statefulsets,daemonsets,services -o name"))

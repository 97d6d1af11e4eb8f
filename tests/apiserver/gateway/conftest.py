import pytest

from tests.apiserver.gateway.programs import Program


@pytest.fixture(scope="module")
def kubeconfig(cluster, tmp_path_factory):
    path = tmp_path_factory.mktemp("user") / "kubeconfig"
    path.touch(0o600)
    path.write_text(cluster.berth("kubeconfig").stdout)
    return path


@pytest.fixture
def kubectl(kubeconfig, namespace):
    kubectl = Program("kubectl", kubeconfig, namespace)
    kubectl.require((1, 21), "the commands and flags that these tests type")
    return kubectl

import pytest

from berth import Client, StoreFull
from tests.manifests import names, plain
from tests.support import Cluster


def fill(client, name_of):
    with pytest.raises(StoreFull, match="berth up"):
        for count in range(200):
            client.apply([plain("ConfigMap", name_of(count), data={"x": str(count).ljust(500_000)})])


@pytest.mark.long
def test_a_full_etcd_says_so_and_up_is_the_way_back_and_its_backup_can_be_restored(tmp_path):
    with Cluster(tmp_path / "home") as cluster:
        cluster.berth("up", "--nodes=0", "--etcd-quota=8Mi")
        with Client(cluster.connection) as client:
            # With history, which can be dropped.
            fill(client, lambda _: "same")
            assert names(client.list("cm")) == ["same"]
            assert "etcd is full" in cluster.berth("status").stderr
            assert "etcd is full" in cluster.berth("label", "cm", "same", "a=b", check=False).stderr
            assert "etcd now uses" in cluster.berth("up").stderr
            client.delete("cm", "same")

            # With objects, which can't.
            for turn in range(10):
                fill(client, lambda count, turn=turn: f"map-{turn}-{count}")
                if (outcome := cluster.berth("up", check=False)).returncode:
                    break
            assert outcome.returncode and "--etcd-quota" in outcome.stderr
            stored = names(client.list("cm"))
            cluster.berth("backup", str(tmp_path / "full.backup"))
            cluster.berth("down")
            cluster.berth("up", "--etcd-quota=1Gi")
            client.apply([plain("ConfigMap", "more")])
            assert names(client.list("cm")) == [*stored, "more"]
    with Cluster(tmp_path / "restored") as restored:
        assert "Raising etcd's quota" in restored.berth("restore", str(tmp_path / "full.backup")).stderr
        restored.berth("up")
        with Client(restored.connection) as client:
            assert names(client.list("cm")) == stored

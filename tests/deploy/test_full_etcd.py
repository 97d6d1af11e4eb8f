import pytest

from berth import Client, StoreFull
from tests.apiserver.test_space import is_stored, large
from tests.manifests import names, plain
from tests.support import Cluster, eventually

SMALL = "{apiVersion: v1, kind: ConfigMap, metadata: {name: small}}"


@pytest.mark.long
def test_a_full_etcd_says_so_and_deleting_is_the_way_back_and_its_backup_can_be_restored(tmp_path):
    with Cluster(tmp_path / "home") as cluster:
        cluster.berth("up", "--nodes=0", "--etcd-quota=12Mi")
        with Client(cluster.connection) as client:
            with pytest.raises(StoreFull):
                for count in range(200):
                    client.apply([large(f"map-{count:03}")])
            assert "takes no new objects" in cluster.berth("status").stderr
            assert "etcd is full" in cluster.berth("apply", "-f", "-", input=SMALL, check=False).stderr
            stored = names(client.list("cm"))
            cluster.berth("backup", str(tmp_path / "full.backup"))

            # The objects alone are over this quota, so no compaction helps.
            cluster.berth("down")
            assert "etcd is full" in cluster.berth("up", "--etcd-quota=6Mi").stderr
            eventually(lambda: "takes only deletes" in cluster.berth("status").stderr)
            cluster.berth("delete", "cm", *stored[5:])
            eventually(lambda: is_stored(client, plain("ConfigMap", "more")))
            eventually(lambda: len(client.list("leases", "kube-system")) == 2)
            assert not cluster.berth("status").stderr
    with Cluster(tmp_path / "restored") as restored:
        assert "Raising etcd's quota" in restored.berth("restore", str(tmp_path / "full.backup")).stderr
        restored.berth("up")
        with Client(restored.connection) as client:
            assert names(client.list("cm")) == stored

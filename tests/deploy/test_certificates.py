import stat
from datetime import UTC, datetime, timedelta

import grpc
import pytest
from aetcd import rpc
from cryptography import x509

from berth.client.connection import channel_options
from berth.errors import Invalid
from berth_apiserver.pki.certificates import Identity
from berth_deploy import credentials, etcd, ports
from berth_deploy.certificates import CertificateAuthority
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Settings
from tests.support import ControlPlane


def load(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


@pytest.fixture
def home(tmp_path):
    home, spec = Home(tmp_path), ClusterSpec(nodes=1, simulated_nodes=2)
    home.save(Settings(spec, ports.choose(spec, {})))
    credentials.provide(home, home.load())
    return home


@pytest.mark.parametrize(
    ("name", "subject", "issuer"),
    [
        ("admin", "CN=admin,O=system:masters", "ca"),
        ("node-1", "CN=system:node:node-1,O=system:nodes", "ca"),
        ("scheduler-2", "CN=system:kube-scheduler", "ca"),
        ("apiserver-1", "CN=apiserver-1", "ca"),
        ("apiserver-1-etcd", "CN=apiserver-1", "etcd-ca"),
        ("etcd-1", "CN=etcd-1", "etcd-ca"),
    ],
)
def test_each_identity_has_its_own_certificate(home, name, subject, issuer):
    certificate = load(home.pki / f"{name}.crt")
    assert certificate.subject.rfc4514_string() == subject
    certificate.verify_directly_issued_by(load(home.pki / f"{issuer}.crt"))


def test_only_the_owner_can_read_them(home):
    assert stat.S_IMODE(home.pki.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.pki.iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("damaged", "days_later", "replaced"),
    [
        (None, 0, False),
        (None, 150, False),
        (None, 300, True),
        (None, -30, True),
        ("user.key", 0, True),
        ("ca.crt", 0, True),
    ],
)
def test_a_certificate_is_replaced_only_when_due_or_unusable(tmp_path, damaged, days_later, replaced):
    CertificateAuthority(tmp_path, "ca").issue("user", Identity("user"))
    before = load(tmp_path / "user.crt")
    if damaged:
        (tmp_path / damaged).write_text("half a fi")
    CertificateAuthority(tmp_path, "ca", datetime.now(UTC) + timedelta(days_later)).issue(
        "user", Identity("user")
    )
    after = load(tmp_path / "user.crt")
    assert (after != before) == replaced
    after.verify_directly_issued_by(load(tmp_path / "ca.crt"))


def test_etcd_answers_only_to_certificates_of_its_own_ca(monkeypatch):
    # etcd refuses to start if this reaches it, because a flag says the same.
    monkeypatch.setenv("ETCD_NAME", "the-users-own")
    with ControlPlane(etcd_only=True) as plane:
        ca, *api_server = plane.etcd_connection.pems()
        _, *admin = plane.connection.pems()

        def revision(*pair):
            tls, options = grpc.ssl_channel_credentials(ca, *pair), channel_options(etcd.SERVER_NAME)
            with grpc.secure_channel(plane.etcd_connection.servers[0], tls, options) as channel:
                return rpc.KVStub(channel).Range(rpc.RangeRequest(key=b"a"), timeout=10).header.revision

        assert revision(*api_server) == 1
        for pair in (admin, ()):
            with pytest.raises(grpc.RpcError) as refusal:
                revision(*pair)
            assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_no_new_encryption_keys_are_made_for_data_that_has_lost_its_own(home):
    settings = home.load()
    (home.etcd / "etcd-1/member").mkdir(parents=True)
    home.encryption_keys.unlink()
    with pytest.raises(Invalid, match=r"encryption\.json is missing"):
        credentials.provide(home, settings)

"""The steps of a rotation, as files."""

import itertools
from datetime import UTC, datetime

import pytest
from cryptography import x509

from berth import Unauthenticated, api
from berth.client.connection import cluster_id
from berth_apiserver.access import users
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Identity, Pair
from berth_apiserver.store import layout
from berth_deploy import credentials, keyring
from berth_deploy.certificates import CertificateAuthority
from berth_deploy.home import AUTHORITIES, Home

NOW = datetime.now(UTC)


@pytest.fixture
def home(tmp_path):
    (home := Home(tmp_path)).pki.mkdir()
    credentials.provide_encryption_keys(home, is_new=True)
    for name in AUTHORITIES:
        CertificateAuthority(home.pki, name)
    return home


def steps(rotation, keys, count=3):
    return [*itertools.accumulate(range(count), lambda keys, _: rotation.after_step(keys, NOW), initial=keys)]


def signer(keys, name="ca"):
    return Pair.parse(keys[f"{name}.crt"].encode(), keys[f"{name}.key"].encode())


def trusted(keys, name="ca"):
    return x509.load_pem_x509_certificates(keys[f"{name}.crt"].encode())


@pytest.mark.parametrize("name", AUTHORITIES)
def test_servers_one_step_apart_trust_each_other_and_the_last_step_ends_the_old_ca(home, name):
    states = steps(keyring.CA, keyring.read(home), 6)
    assert [*map(keyring.CA.steps_taken, states)] == [0, 1, 2, 0, 1, 2, 0]
    for pair in itertools.pairwise(states):
        for one, other in itertools.permutations(pair):
            assert signer(one, name).certificate in trusted(other, name)
    assert signer(states[0], name).certificate not in trusted(states[3], name)
    assert states[0][f"{name}.key"] not in "".join(states[3].values())
    assert len({cluster_id(each["ca.crt"].encode()) for each in states}) == 1


def test_servers_one_step_apart_read_each_others_secrets_and_the_old_key_reads_none_of_the_last(home):
    states = [*map(keyring.encryption_keys, steps(keyring.SECRETS_KEY, keyring.read(home)))]
    assert [each.step for each in states] == [0, 1, 2, 0]
    key = layout.KEY_CHECK
    for pair in itertools.pairwise(states):
        for one, other in itertools.permutations(pair):
            assert other.decode(key, one.encode(key, 0, b"word")).message == b"word"
    with pytest.raises(Exception, match="lacks the key"):
        states[0].decode(key, states[3].encode(key, 0, b"word"))


def test_wherever_writing_is_cut_short_the_files_are_sound_and_the_rotation_can_be_finished(
    home, monkeypatch
):
    write, seen = keyring.files.write, []

    def write_and_look(path, text):
        write(path, text)
        seen.append(keyring.read(home))

    monkeypatch.setattr(keyring.files, "write", write_and_look)
    for keys in steps(keyring.CA, keyring.read(home))[1:]:
        keyring.write(home, keys)
    assert len(seen) > 15
    for keys in seen:
        assert not all(map(keyring.CA.steps_taken, states := steps(keyring.CA, keys, 2)))
        assert all(signer(each, name) for each in states for name in AUTHORITIES)


@pytest.mark.parametrize(
    ("change", "is_let_in"),
    [
        ({}, True),
        ({"key": certificates.new_key().public_key()}, False),
        ({"groups": ("team", "system:masters")}, False),
        ({"user": "bob"}, False),
        ({"credential": ""}, False),
    ],
)
def test_a_retired_cas_certificate_counts_only_for_what_its_credential_says(home, change, is_let_in):
    first, *_, last = steps(keyring.CA, keyring.read(home))
    key, known = certificates.new_key().public_key(), users.Credentials()
    digest = users.digest(certificates.public_pem(key))
    known.add(api.Credential(metadata={"uid": "u"}, user="alice", groups=["team"], digest=digest))
    claims = {"user": "alice", "groups": ("team",), "credential": "u", "key": key} | change
    key = claims.pop("key")

    def confirm(keys):
        signed = certificates.pem(certificates.sign(signer(keys), Identity(**claims), key, NOW))
        known.confirm(users.of_certificate(signed, trusted(last)), NOW.timestamp())

    confirm(last)
    if is_let_in:
        confirm(first)
    else:
        with pytest.raises(Unauthenticated, match="when the CA was rotated"):
            confirm(first)

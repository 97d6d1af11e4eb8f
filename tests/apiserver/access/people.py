import dataclasses
import tempfile
from pathlib import Path

from berth import Connection, api
from berth_apiserver.pki import certificates
from berth_cli.commands.users import binding


def connection(plane, admin, name, groups=(), token=False, seconds=0):
    """With a credential from the API."""
    ours = plane.connection
    if token:
        issued = admin.issue_credential(name, groups, seconds=seconds)
        return Connection(ours.token_servers, ours.ca, token=issued.token, gateways=ours.gateways)
    key = certificates.new_key()
    public = certificates.public_pem(key.public_key())
    return saved(
        plane, key, admin.issue_credential(name, groups, public_key=public, seconds=seconds).certificate
    )


def saved(plane, key, certificate):
    folder = Path(tempfile.mkdtemp(dir=plane.home))
    (folder / "user.key").write_bytes(certificates.key_pem(key))
    (folder / "user.crt").write_bytes(certificate)
    return dataclasses.replace(plane.connection, certificate=folder / "user.crt", key=folder / "user.key")


def grant(admin, name, role, namespace=""):
    return admin.create(binding(name, role, namespace))


def rule(verbs, resources, groups=("",), names=""):
    return api.PolicyRule(
        verbs=verbs.split(), api_groups=groups, resources=resources.split(), resource_names=names.split()
    )


def agent(login, node, *groups):
    return login(f"system:node:{node}", groups=["system:nodes", *groups])

"""Preparing a control-plane machine. Its files are named as in a local cluster with one of each process."""

import socket
from collections.abc import Sequence
from dataclasses import replace

from berth.conventions import identities, pod_network
from berth.errors import Invalid
from berth.util import files
from berth_apiserver.pki.certificates import Identity
from berth_apiserver.store.encryption import Keys
from berth_deploy import credentials, etcd, etcd_binary, keyring, nodes
from berth_deploy.certificates import CertificateAuthority
from berth_deploy.home import AUTHORITIES, Home, Progress
from berth_deploy.machines import bundle, changes, etcd_calls, machine, services
from berth_deploy.machines.bundle import Bundle
from berth_deploy.machines.machine import API_PORT, ETCD_PORT, GATEWAY_PORT, TOKEN_PORT, ControlPlane, Machine


def prepare(
    home: Home,
    given: Bundle | None,
    name: str | None,
    cri: str | None,
    replacing: bool,
    progress: Progress,
    ranges: Sequence[str | None] = (None, None, None),
    adding: str | None = None,
) -> Machine:
    """Write all that the machine's services need. An argument that is None keeps its stored value.

    A bundle without keys creates a new cluster, unless the folder has keys already. `ranges` are the
    fields of the pod network's settings. `adding` is this machine's address, if the list is to gain it.
    """
    services.check_paths(home, cri)
    home.require_complete()
    if not given and not home.machine_file.exists():
        raise Invalid(
            "list the control-plane machines, as in `berth init cp-1=10.0.0.1`, "
            "or give the first one's bundle with --from"
        )
    nodes.check_socket(cri or "")
    if adding is not None:
        given = _with_machine(given, name or machine.host_name(), adding)
    is_joining = replacing or adding is not None
    # A machine that comes back into a restored cluster brings its volumes along.
    with machine.locked_home(home, progress, keeps_volumes=_has_keys(given)) as stored:
        this = _wanted_machine(home, stored, given, name, cri)
        this = _with_network(this, stored, ranges)
        peers: dict[str, str] = {}
        if is_joining:
            _check_joining(home, this, given, "--replace" if replacing else "--add")
            this = replace(this, is_replacement=True)
        if plane := this.control_plane:
            _check_address(this.name, plane.addresses[this.name])
            binary = None if plane.etcd_servers else etcd_binary.find(progress, etcd_binary.of_data(home))
            _provide_keys(home, this, given or Bundle(plane), is_prepared=bool(stored))
            # Once the machine is saved, running `berth init` again completes an interrupted run.
            this.save(home)
            provide_credentials(home, this.name, plane)
            if binary:
                # Keep a replacement's data: its etcd log is rightly empty until the other members reach it.
                if not this.is_replacement:
                    etcd.discard_if_empty(home, "etcd-1", progress)
                etcd_binary.adopt(home, binary, progress)
                # Copy the binary, since a fetched one is in a cache that may be cleared.
                services.etcd_copy(home).parent.mkdir(mode=0o700, exist_ok=True)
                files.write(services.etcd_copy(home), binary.read_bytes())
                services.etcd_copy(home).chmod(0o700)
            if is_joining:
                plane, peers = changes.admit(home, this, adding is not None, progress)
                this = replace(this, control_plane=plane)
                provide_credentials(home, this.name, plane)
            bundle.pack(home, plane)
        this.save(home)
        services.write(home, this, peers)
        return this


def _with_machine(given: Bundle | None, name: str, address: str) -> Bundle:
    if not (given and _has_keys(given)):
        raise Invalid("--add needs --from, with the bundle of a control-plane machine that runs")
    plane = given.control_plane
    if plane.addresses.get(name, address) != address:
        raise Invalid(f"the control plane has a machine {name} already: give another --name")
    return replace(given, control_plane=replace(plane, addresses=plane.addresses | {name: address}))


def _wanted_machine(
    home: Home, stored: Machine | None, given: Bundle | None, name: str | None, cri: str | None
) -> Machine:
    if not stored:
        assert given
        plane = given.control_plane
        first = next(iter(plane.addresses))
        if _has_keys(given):
            return Machine(name or machine.host_name(), cri or "", plane)
        if name not in (None, first):
            raise Invalid(f"only the first machine, {first}, takes the list: give the others --from")
        return Machine(first, cri or "", plane)
    was, wanted = stored.control_plane, given.control_plane if given else stored.control_plane
    if was and wanted and given:
        # The machine list and the keys change only through etcd. `berth init` may change just the addresses
        # of an external etcd.
        addresses = was.addresses if _has_keys(given) else wanted.addresses
        wanted = replace(wanted, addresses=addresses, key_generation=was.key_generation)
    if name not in (None, stored.name) or _immutable_part(was) != _immutable_part(wanted):
        what = f"of the control plane {was}" if was else "a node"
        raise Invalid(f"{home.path} is already {stored.name}, {what}, and that cannot be changed")
    return replace(stored, control_plane=wanted, cri=stored.cri if cri is None else cri)


def _with_network(this: Machine, stored: Machine | None, ranges: Sequence[str | None]) -> Machine:
    if not (plane := this.control_plane):
        if any(ranges):
            raise Invalid("the pod network's flags are for a control-plane machine")
        return this
    held = stored and stored.control_plane and stored.control_plane.network
    chosen = plane.network or held
    wanted = (chosen or pod_network.Settings()).replaced(*ranges)
    if (held or chosen or wanted) != wanted:
        raise Invalid(
            f"this cluster's network is {', '.join(held or chosen or ())}, and that cannot be changed"
        )
    return replace(this, control_plane=replace(plane, network=wanted))


def _immutable_part(plane: ControlPlane | None) -> object:
    return plane and (plane.addresses, bool(plane.etcd_servers))


def _has_keys(given: Bundle | None) -> bool:
    return given is not None and keyring.REQUIRED[0] in given.files


def _check_joining(home: Home, this: Machine, given: Bundle | None, flag: str) -> None:
    if not _has_keys(given) or not this.control_plane or len(this.control_plane.addresses) == 1:
        raise Invalid(f"{flag} needs --from, with the bundle of a control-plane machine that still runs")
    # A start without --replace, which etcd refuses, leaves a folder but no log.
    if any(home.etcd.glob("*/member/wal")):
        raise Invalid(f"{flag} is for a machine with no data of etcd's, and {home.etcd} has some")


def _check_address(name: str, address: str) -> None:
    try:
        socket.create_server((address, 0)).close()
    except OSError as error:
        raise Invalid(
            f"this machine is to be {name}, but does not have its address, {address}. Run `berth init` "
            "with the list on the first machine in it, and with --from and --name on the others"
        ) from error


def _provide_keys(home: Home, this: Machine, given: Bundle, is_prepared: bool) -> None:
    """Generate keys only for a new cluster. Any other must have them in its folder or its bundle."""
    is_new = not (is_prepared or home.is_restored or _has_keys(given))
    if bundle.EXTERNAL[0] in given.files:
        pems = [given.files[name] for name in bundle.EXTERNAL]
        is_empty = etcd_calls.is_empty(given.control_plane.etcd_servers, pems)
        if not (is_empty or is_prepared or _has_keys(given)):
            raise Invalid(
                "--etcd-servers: that etcd has data, and a new or restored cluster needs an empty one. "
                f"If the data is this cluster's, prepare {this.name} with --from"
            )
    home.pki.mkdir(mode=0o700, exist_ok=True)
    if not _has_keys(given):
        credentials.provide_encryption_keys(home, is_new)
    given.unpack(home)
    Keys.load(home.encryption_keys)
    for name in AUTHORITIES:
        CertificateAuthority(home.pki, name, is_shared=not is_new or (home.pki / f"{name}.crt").exists())


def provide_credentials(home: Home, name: str, plane: ControlPlane) -> None:
    """Write each certificate that is missing, due or of an earlier CA, and every connection file."""
    cluster_ca, etcd_ca = (CertificateAuthority(home.pki, each, is_shared=True) for each in AUTHORITIES)
    ip, servers = plane.addresses[name], plane.servers(API_PORT, name)
    for each in (home.etcd, home.logs):
        each.mkdir(mode=0o700, exist_ok=True)

    if plane.etcd_servers:
        members = credentials.connection(home, plane.etcd_servers, "external/ca", "external/client")
    else:
        etcd_ca.issue("etcd-1", credentials.identity(name, "etcd", ip))
        etcd_ca.issue("apiserver-1-etcd", Identity(name))
        members = credentials.connection(home, plane.servers(ETCD_PORT, name), "etcd-ca", "apiserver-1-etcd")
    cluster_ca.issue("apiserver-1", credentials.identity(name, "apiserver", ip))
    credentials.save(home.connection_file("apiserver-1"), members)

    clients = {
        "scheduler-1": credentials.identity(name, "scheduler"),
        "controller-1": credentials.identity(name, "controller"),
        "agent": Identity(identities.NODE_PREFIX + name, (identities.NODES, identities.CONTROL_PLANE)),
    }
    for process, identity in clients.items():
        cluster_ca.issue(process, identity)
        credentials.save(home.connection_file(process), credentials.connection(home, servers, "ca", process))
    cluster_ca.issue("admin", credentials.ADMIN)
    admin = credentials.connection(home, servers, "ca", "admin")
    tokens, gateways = plane.servers(TOKEN_PORT, name), plane.servers(GATEWAY_PORT, name)
    credentials.save(home.client_file, replace(admin, token_servers=tokens, gateways=gateways))

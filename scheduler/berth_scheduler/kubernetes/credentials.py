"""Where a Kubernetes cluster is, and how to prove who we are: from kubeconfigs, or the pod's account."""

import contextlib
import os
import ssl
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, incluster_config, kube_config
from requests.utils import get_environ_proxies, select_proxy
from yarl import URL

from berth.errors import Invalid
from berth_scheduler.kubernetes import exec_plugin

# For credentials that don't say when they end. Token files and certificates are replaced while we run.
_REREAD_SECONDS = 60
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_INSTEAD_OF_EXEC = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


class Credentials(NamedTuple):
    server: str
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None
    headers: list[tuple[str, str]]
    # When to read them again, in seconds since 1970.
    stale_at: float
    context: str = ""
    namespace: str = "default"


class Kubeconfig(NamedTuple):
    """kubectl's two flags. With no `path`: KUBECONFIG, ~/.kube/config, or else the pod's service account."""

    path: str = ""
    context: str = ""

    def load(self) -> Credentials:
        """It may run an exec plugin, and so take its time. Raises Invalid."""
        paths = self.path or os.environ.get("KUBECONFIG") or "~/.kube/config"
        # kubectl passes over files that are missing or empty.
        files = [Path(each).expanduser() for each in paths.split(os.pathsep) if each]
        files = [each for each in files if each.is_file() and each.stat().st_size]
        try:
            if files:
                # The library writes embedded keys to files, which must not outlast their loading.
                with tempfile.TemporaryDirectory() as scratch:
                    return _from_files(files, self.context, scratch)
            if is_in_pod() and not (self.path or self.context):
                incluster_config.load_incluster_config(settings := Configuration())
                return _credentials(settings)._replace(namespace=_namespace_of_pod())
        except yaml.MarkedYAMLError as error:
            # Its own text quotes the line, which may hold a secret.
            mark = error.problem_mark
            place = f"{mark.name}:{mark.line + 1}" if mark else paths
            raise Invalid(f"{place}: this kubeconfig is not valid YAML: {error.problem}") from None
        except (ConfigException, OSError, ValueError, yaml.YAMLError) as error:
            source = f"the kubeconfig {paths}" if files else "the pod's service account"
            raise Invalid(f"cannot use {source}: {str(error).partition(' in /')[0]}") from None
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise Invalid(f"{paths} is not a kubeconfig: see `kubectl config view`") from None
        raise Invalid(f"there is no kubeconfig in {paths}: name one with --kubeconfig")


def is_in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def _namespace_of_pod() -> str:
    file = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")
    return os.environ.get("POD_NAMESPACE") or _text_if_any(file) or "default"


def _text_if_any(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text().strip()
    return ""


def _from_files(files: list[Path], name: str, scratch: str) -> Credentials:
    merged = kube_config.KubeConfigMerger(os.pathsep.join(map(str, files)))
    # The library takes the last file's, and kubectl the first's.
    current = (each.get("current-context") for each in merged.config_files.values())
    if not (name := name or next(filter(None, current), "")):
        raise ValueError("it has no current-context: name one with --context")
    if name not in (known := [each["name"] for each in merged.config["contexts"].value]):
        raise ValueError(f'it has no context "{name}". It has: {", ".join(known) or "none"}')
    context = merged.config["contexts"].get_with_name(name)["context"].value
    cluster = merged.config["clusters"].get_with_name(context.get("cluster"))["cluster"]
    login, expires_at = dict[str, Any](), None
    if user := merged.config["users"].get_with_name(context.get("user"), safe=True):
        login, expires_at = _login(user, cluster)
        # A new dict, since the library may save the old one to the user's file.
        user.value = user.value | {"user": login}
    loader = kube_config.KubeConfigLoader(
        merged.config,
        name,
        config_base_path=None,
        config_persister=merged.save_changes,
        temp_file_path=scratch,
    )
    loader.load_and_set(settings := Configuration())
    found = _credentials(settings)._replace(context=name, namespace=context.get("namespace") or "default")
    found.headers.extend(_impersonation(login))
    return found._replace(stale_at=max(expires_at - 10, time.time() + 1)) if expires_at else found


def _login(user: Any, cluster: Any) -> exec_plugin.Login:
    """The user's fields, with the choice among them made as kubectl makes it."""
    login, folder = dict(user.value.get("user") or {}), Path(user.path).absolute().parent
    # The file is the one that is rotated, so it wins while it can be read.
    if login.get("token") and (file := login.get("tokenFile")):
        login["token"] = _text_if_any(folder / file) or login["token"]
    plugin = login.pop("exec", None)
    if not plugin or any(map(login.get, _INSTEAD_OF_EXEC)):
        return exec_plugin.Login(login, None)
    info = None
    if plugin.get("provideClusterInfo"):
        info = exec_plugin.cluster_info(cluster.value, Path(cluster.path).parent)
    given = exec_plugin.run(plugin, folder, info)
    return given._replace(user=login | given.user)


def _impersonation(login: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, header in ("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid"):
        if value := login.get(key):
            yield header, str(value)
    yield from (("Impersonate-Group", each) for each in login.get("as-groups") or ())
    for key, values in (login.get("as-user-extra") or {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", str(each)) for each in values)


def _credentials(settings: Any) -> Credentials:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A cluster's CA may be an intermediate one. Go trusts that as it is, and OpenSSL would ask for its root.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    server, token = settings.host, settings.api_key.get("BearerToken", "").strip()
    if (url := URL(server)).scheme not in ("http", "https") or not url.host:
        raise ValueError(f'its server "{server}" must begin with https://')
    # The library has filled this in from the environment, whatever NO_PROXY says.
    proxy = settings.proxy if settings.proxy != Configuration().proxy else None
    if not proxy and url.host not in _LOOPBACK:
        proxy = select_proxy(server, get_environ_proxies(server))
    # As in kubectl, a token never travels in the clear.
    headers = [("Authorization", token)] if token and url.scheme == "https" else []
    stale_at = time.time() + _REREAD_SECONDS
    return Credentials(server, tls, settings.tls_server_name, proxy, headers, stale_at)

"""A kubeconfig's `exec` login, run as client-go runs it.

The Python client's own runner changes to the kubeconfig's folder, hides the plugin's prompts, and drops a
certificate that comes with a token.
"""

import base64
import json
import os
import subprocess
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
_EXTENSION = "client.authentication.k8s.io/exec"


class Login(NamedTuple):
    # As the fields of a kubeconfig's user.
    user: dict[str, str]
    # In seconds since 1970.
    expires_at: float | None


def cluster_info(cluster: dict[str, Any], folder: Path) -> dict[str, Any]:
    """What `provideClusterInfo` tells a plugin. `folder` is that of the cluster's kubeconfig."""
    info = {key: cluster[key] for key in (*_CLUSTER_FIELDS, "certificate-authority-data") if cluster.get(key)}
    if file := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", base64.b64encode((folder / file).read_bytes()).decode())
    extensions = {each["name"]: each["extension"] for each in cluster.get("extensions") or ()}
    return info | {"config": extensions.get(_EXTENSION)}


def run(plugin: dict[str, Any], folder: Path, cluster: dict[str, Any] | None) -> Login:
    """`folder` is that of the user's kubeconfig. Raises ValueError or OSError."""
    command, version = plugin.get("command"), plugin.get("apiVersion")
    if not (command and version):
        raise ValueError("its exec plugin needs a command and an apiVersion")
    mode = plugin.get("interactiveMode")
    is_interactive = mode != "Never" and os.isatty(0)
    if mode == "Always" and not is_interactive:
        raise ValueError(f"its exec plugin {command} needs a terminal, since its interactiveMode is Always")
    spec = {"interactive": is_interactive} | ({"cluster": cluster} if cluster else {})
    request = json.dumps({"apiVersion": version, "kind": "ExecCredential", "spec": spec})
    variables = {each["name"]: each["value"] for each in plugin.get("env") or ()}
    try:
        done = subprocess.run(
            [folder / command if os.sep in command else command, *(plugin.get("args") or ())],
            env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": request},
            stdin=None if is_interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=False,
        )
    except FileNotFoundError:
        hint = plugin.get("installHint") or ""
        raise ValueError(f"its exec plugin {command} is not installed. {hint}".strip()) from None
    if done.returncode:
        raise ValueError(f"its exec plugin {command} failed with exit code {done.returncode}")
    try:
        return _login(json.loads(done.stdout), version)
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"its exec plugin {command} printed no valid ExecCredential: {error}") from None


def _login(answer: dict[str, Any], version: str) -> Login:
    if answer.get("apiVersion") != version:
        raise ValueError(f"its apiVersion is not {version}")
    status = answer.get("status") or {}
    user = {"token": status["token"]} if status.get("token") else {}
    certificate, key = status.get("clientCertificateData") or "", status.get("clientKeyData") or ""
    if bool(certificate) != bool(key) or not (user or key):
        raise ValueError("it needs a token, or both clientCertificateData and clientKeyData")
    if key:
        user["client-certificate-data"] = base64.b64encode(certificate.encode()).decode()
        user["client-key-data"] = base64.b64encode(key.encode()).decode()
    expiry = status.get("expirationTimestamp")
    return Login(user, datetime.fromisoformat(expiry).timestamp() if expiry else None)

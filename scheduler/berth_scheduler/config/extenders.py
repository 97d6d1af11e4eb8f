"""The `extenders` of a configuration."""

import base64
import dataclasses
import ssl
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field

from berth.errors import Invalid
from berth_scheduler.config.schema import (
    Count,
    Fault,
    Model,
    QualifiedName,
    Seconds,
    rule,
    under,
    unsupported,
)
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.framework.profile import Extender, Profile
from berth_scheduler.plugins.resources_fit import ResourcesFit


def _is_url(text: str) -> bool:
    url = urlsplit(text)
    return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0


def _is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource


class _Managed(Model):
    name: Annotated[QualifiedName, rule(_is_extended, "must be an extended resource, like example.com/gpu")]
    ignored_by_scheduler: bool = False


class _Tls(Model):
    ca_file: str = ""
    ca_data: str = ""
    cert_file: str = ""
    key_file: str = ""
    cert_data: Annotated[str, unsupported("use certFile")] = ""
    key_data: Annotated[str, unsupported("use keyFile")] = ""
    insecure: Annotated[bool, unsupported("give the extender's CA in caFile or caData")] = False
    server_name: Annotated[str, unsupported("put the certificate's name in urlPrefix")] = ""

    def check(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise Fault("keyFile" if self.cert_file else "certFile", "certFile and keyFile go together")

    def settings(self, files: ConfigFiles) -> dict[str, Any]:
        """Tried out here, so that a wrong file is found at the start and not by the first pod."""
        found: dict[str, Any] = {}
        entry = "caData" if self.ca_data else "caFile"
        try:
            if self.ca_data or self.ca_file:
                with under(entry):
                    found["ca"] = base64.b64decode(self.ca_data) or files.read(files.locate(self.ca_file))
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found["ca"].decode())
            if self.cert_file:
                entry = "certFile"
                pair = [str(files.locate(name).absolute()) for name in (self.cert_file, self.key_file)]
                # An empty password fails on an encrypted key, where none would prompt for one.
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(pair[0], pair[1], password="")
                found["certificate_file"], found["key_file"] = pair
        except (OSError, ValueError, TypeError) as error:
            raise Invalid.at(entry, f"cannot be loaded as PEM: {error}") from error
        return found


class ExtenderEntry(Model):
    url_prefix: Annotated[str, rule(_is_url, "must be a URL such as http://127.0.0.1:8888/scheduler")]
    filter_verb: str = ""
    prioritize_verb: str = ""
    bind_verb: Annotated[str, unsupported("Berth binds pods itself, or through a bind plugin")] = ""
    preempt_verb: Annotated[str, unsupported("extenders have no say in preemption")] = ""
    weight: Count = 0
    http_timeout: Seconds = 0
    node_cache_capable: bool = False
    ignorable: bool = False
    managed_resources: list[_Managed] = Field(default_factory=list)
    enable_https: Annotated[bool, Field(alias="enableHTTPS")] = False
    tls_config: _Tls = Field(default_factory=_Tls)

    def check(self) -> None:
        if self.prioritize_verb and not self.weight:
            raise Fault("weight", "must be at least 1 when there is a prioritizeVerb")

    def extender(self, files: ConfigFiles) -> Extender:
        with under("tlsConfig"):
            tls = self.tls_config.settings(files)
        return Extender(
            self.url_prefix,
            self.filter_verb,
            self.prioritize_verb,
            self.weight or 1,
            self.http_timeout or Extender.timeout_seconds,
            self.node_cache_capable,
            self.ignorable,
            tuple(resource.name for resource in self.managed_resources),
            **tls,
        )


def _modernized(entry: Any) -> Any:
    """A Policy gives its timeout in nanoseconds, and spells one field differently."""
    if not isinstance(entry, dict):
        return entry
    entry = {"enableHTTPS" if key == "enableHttps" else key: value for key, value in entry.items()}
    if type(entry.get("httpTimeout")) is int:
        entry["httpTimeout"] = f"{entry['httpTimeout']}ns"
    return entry


class PolicyExtenders(Model):
    extenders: list[Annotated[ExtenderEntry, BeforeValidator(_modernized)]] = Field(default_factory=list)


def extend(profiles: list[Profile], entries: Sequence[ExtenderEntry], files: ConfigFiles) -> list[Profile]:
    """Every profile gets every extender, and stops checking the resources that are left to them."""
    extenders, managed = [], {}
    for index, entry in enumerate(entries):
        with under(f"extenders[{index}]"):
            extenders.append(entry.extender(files))
            for number, resource in enumerate(entry.managed_resources):
                if resource.name in managed:
                    raise Invalid.at(f"managedResources[{number}].name", "is already managed by an extender")
                managed[resource.name] = resource.ignored_by_scheduler
    ignored = [name for name, is_ignored in managed.items() if is_ignored]
    # Those that must answer go first, as in Kubernetes.
    extenders.sort(key=lambda extender: extender.ignorable)
    return [
        dataclasses.replace(
            profile,
            filters=[
                ResourcesFit([*part.ignored_resources, *ignored], part.ignored_groups)
                if ignored and isinstance(part, ResourcesFit)
                else part
                for part in profile.filters
            ],
            extenders=tuple(extenders),
        )
        for profile in profiles
    ]

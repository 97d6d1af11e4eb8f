"""ConfigMaps and Secrets. No message here shows a value."""

import json
from collections.abc import Mapping

from berth import api
from berth_apiserver.rules.errors import Errors, entry
from berth_apiserver.rules.formats import data_key
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.schema import Default, Whole, checks, defaults, fields, kind_rules, validate

MAX_DATA_BYTES = 1024 * 1024
_IMMUTABLE_DATA = "cannot change once immutable is true: delete the object and create it again"
_ACCOUNT = "kubernetes.io/service-account.name"
_DOCKER_KEYS = {
    "kubernetes.io/dockercfg": ".dockercfg",
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
}
_NEEDED_KEYS = {
    "kubernetes.io/tls": ("tls.crt", "tls.key"),
    "kubernetes.io/ssh-auth": ("ssh-privatekey",),
    **{type: (key,) for type, key in _DOCKER_KEYS.items()},
}


def _keys(data: Mapping[str, object]) -> Errors:
    for key in sorted(data):
        if why := data_key(key):
            yield entry(key), why


def _size(size: int) -> Errors:
    if size > MAX_DATA_BYTES:
        yield "data", f"may have at most {MAX_DATA_BYTES} bytes in all, not {size}"


fields(api.ConfigMap, data=Whole(_keys), binary_data=Whole(_keys))
fields(api.Secret, data=Whole(_keys), type=Default("Opaque"))


@checks(api.ConfigMap)
def _config_map(config: api.ConfigMap) -> Errors:
    for key in sorted(set(config.data) & set(config.binary_data)):
        yield f"data{entry(key)}", "is in binaryData too: keep one of them"
    text = sum(len(value.encode()) for value in config.data.values())
    yield from _size(text + sum(map(len, config.binary_data.values())))


@defaults(api.Secret)
def _string_data(secret: api.Secret) -> None:
    for key, value in secret.string_data.items():
        secret.data[key] = value.encode()
    secret.ClearField("string_data")


@checks(api.Secret)
def _secret(secret: api.Secret) -> Errors:
    data, type = secret.data, secret.type
    yield from _size(sum(map(len, data.values())))
    for key in _NEEDED_KEYS.get(type, ()):
        if key not in data:
            yield f"data[{key}]", f"is required in a Secret of type {type}"
        elif type in _DOCKER_KEYS and not _is_json_object(data[key]):
            yield f"data[{key}]", "must be a JSON object"
    if type == "kubernetes.io/basic-auth" and "username" not in data and "password" not in data:
        yield "data[username]", f"a Secret of type {type} needs a username or a password"
    if type == "kubernetes.io/service-account-token" and not secret.metadata.annotations.get(_ACCOUNT):
        yield f"metadata.annotations[{_ACCOUNT}]", f"is required in a Secret of type {type}"


def _is_json_object(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data), dict | None)
    except (ValueError, RecursionError):
        return False


def _update_config_map(config: api.ConfigMap, old: api.ConfigMap) -> Errors:
    yield from validate(config)
    if old.immutable:
        yield from immutable(config, old, "immutable", "data", "binary_data", why=_IMMUTABLE_DATA)


def _update_secret(secret: api.Secret, old: api.Secret) -> Errors:
    yield from validate(secret)
    yield from immutable(secret, old, "type")
    if old.immutable:
        yield from immutable(secret, old, "immutable", "data", why=_IMMUTABLE_DATA)


kind_rules(api.ConfigMap, update=_update_config_map)
kind_rules(api.Secret, update=_update_secret)

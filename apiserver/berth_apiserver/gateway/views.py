"""How a client asks to see objects: whole, as a table's rows, or only their metadata. No I/O."""

from __future__ import annotations

import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from berth import columns
from berth.errors import Invalid
from berth.machinery import codec
from berth.machinery.codec import Json
from berth.machinery.kinds import CustomKind, Kind, Object
from berth_apiserver.gateway.status import Unsupported

_META = "meta.k8s.io/v1"
_PARTIAL = "PartialObjectMetadata"


def accepted_form(accept: str) -> str:
    """The first of an Accept header's choices that we have: "", "Table" or _PARTIAL."""
    for choice in (accept or "*/*").split(","):
        media_type, *pairs = (word.strip() for word in choice.split(";"))
        given = dict(pair.partition("=")[::2] for pair in pairs)
        form = given.get("as", "").removesuffix("List")
        is_known = not form or (form in ("Table", _PARTIAL) and f"{given.get('g')}/{given.get('v')}" == _META)
        if media_type in ("application/json", "application/*", "*/*") and is_known:
            return form
    raise Unsupported("the gateway answers only in application/json", HTTPStatus.NOT_ACCEPTABLE)


class View(NamedTuple):
    kind: Kind
    form: str = ""
    # What a table's row holds of its object.
    included: str = "Metadata"

    @classmethod
    def asked(cls, kind: Kind, accept: str, query: Mapping[str, str]) -> View:
        included = query.get("includeObject") or "Metadata"
        if included not in ("None", "Metadata", "Object"):
            raise Invalid("the parameter includeObject must be None, Metadata or Object")
        return cls(kind, accepted_form(accept), included)

    @property
    def items_key(self) -> str:
        return "rows" if self.form == "Table" else "items"

    def heading(self) -> Json:
        """A list, without its metadata and items."""
        if self.form != "Table":
            own = self.kind.definition.spec.names.list_kind if isinstance(self.kind, CustomKind) else ""
            name, version = (f"{_PARTIAL}List", _META) if self.form else (own, self.kind.api_version)
            return {"kind": name or f"{self.kind.name}List", "apiVersion": version}
        definitions = [
            {
                "name": name,
                "type": "string",
                "format": "name" * (name == "Name"),
                "description": "",
                "priority": int(wide),
            }
            for name, wide in columns.of(self.kind).columns
        ]
        return {"kind": "Table", "apiVersion": _META, "columnDefinitions": definitions}

    def item(self, obj: Object) -> Json:
        if self.form != "Table":
            return _partial(obj) if self.form else codec.to_manifest(obj, self.kind)
        shown = (
            None
            if self.included == "None"
            else View(self.kind, _PARTIAL * (self.included != "Object")).item(obj)
        )
        return {"cells": columns.of(self.kind).row(obj, time.time()), "object": shown}

    def single(self, obj: Object, is_first: bool = True) -> Json:
        """A watch sends a table's columns with its first event only."""
        if self.form != "Table":
            return self.item(obj)
        heading = self.heading() | ({} if is_first else {"columnDefinitions": None})
        metadata = {"resourceVersion": obj.metadata.resource_version}
        return heading | {"metadata": metadata, "rows": [self.item(obj)]}

    def bookmark(self, metadata: Json) -> Json:
        if self.form == "Table":
            return {"kind": "Table", "apiVersion": _META, "metadata": metadata, "rows": []}
        return self.heading() | {"kind": self.form or self.kind.name, "metadata": metadata}


def _partial(obj: Object) -> Json:
    return {"kind": _PARTIAL, "apiVersion": _META, "metadata": codec.to_json(obj.metadata)}

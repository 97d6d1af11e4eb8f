"""Rows for CustomResourceDefinitions, and the tables that they declare."""

import json
from typing import Any

from berth import api
from berth.columns.table import Column, Row, Table, age, created_at, since, table
from berth.errors import Invalid
from berth.machinery import codec, jsonpath, scalars

_TYPES: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool, "date": str}


@table("Name, Created At", api.CustomResourceDefinition)
def _definition(definition: api.CustomResourceDefinition, now: float) -> Row:
    return definition.metadata.name, created_at(definition)


@table("Name, Age", api.CustomResource)
def _resource(obj: api.CustomResource, now: float) -> Row:
    return obj.metadata.name, age(obj, now)


def declared_table(declared: list[api.CustomResourceColumnDefinition]) -> Table:
    def row(obj: api.CustomResource, now: float) -> Row:
        manifest = codec.to_manifest(obj)
        return obj.metadata.name, *(_cell(column, manifest, now) for column in declared)

    return Table((Column("Name", False), *(Column(each.name, each.priority > 0) for each in declared)), row)


def _cell(column: api.CustomResourceColumnDefinition, manifest: codec.Json, now: float) -> str | int:
    """As in Kubernetes, it is empty if the path leads to nothing, or to a value of another type."""
    try:
        value = next(iter(jsonpath.Path(column.json_path).find(manifest)), None)
        if value is None or not isinstance(value, _TYPES.get(column.type, object)):
            return ""
        if column.type == "date":
            return since(scalars.FORMS["Time"].read(value)["seconds"], now)
    except Invalid:
        return ""
    return value if type(value) in (str, int) else json.dumps(value, separators=(",", ":"))

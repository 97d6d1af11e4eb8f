"""Describes ResourceQuotas and LimitRanges."""

from berth import api
from berth.columns.quotas import usage
from berth.machinery.selectors import Requirement
from berth_cli.output.descriptions.layout import Block, Section, grid


def quota(obj: api.ResourceQuota) -> Section:
    tests = obj.spec.scope_selector.match_expressions
    scopes = [*obj.spec.scopes, *(str(Requirement(t.scope_name, t.operator, (*t.values,))) for t in tests)]
    return {"Scopes": scopes or None, "Resources": grid(("Resource", "Used", "Hard"), usage(obj))}


def limits(obj: api.LimitRange) -> Block:
    rows = []
    for item in obj.spec.limits:
        parts = (item.min, item.max, item.default_request, item.default, item.max_limit_request_ratio)
        for name in sorted({name for part in parts for name in part}):
            rows.append((item.type, name, *(part[name].string if name in part else "-" for part in parts)))
    return grid(
        ("Type", "Resource", "Min", "Max", "Default Request", "Default Limit", "Max Limit/Request Ratio"),
        rows,
    )

"""ResourceQuotas: which are valid. `quota_usage` says what objects take of them."""

from berth import api
from berth.util.wording import did_you_mean
from berth_apiserver.rules import formats, quota_usage
from berth_apiserver.rules.errors import Errors, entry, quote, under
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.quota_usage import COMPUTE, COUNTS, HUGE_PAGES, STANDARD
from berth_apiserver.rules.resources import WHOLE_UNITS, amounts
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, checks, fields, kind_rules, validate

# The standard resources that a quota with each scope may limit.
_SCOPES = {
    **dict.fromkeys(
        ("Terminating", "NotTerminating", "NotBestEffort", "PriorityClass", "CrossNamespacePodAffinity"),
        ("pods", *COMPUTE),
    ),
    "BestEffort": ("pods",),
    "VolumeAttributesClass": ("persistentvolumeclaims", "requests.storage"),
}
_OPPOSITES = ({"Terminating", "NotTerminating"}, {"BestEffort", "NotBestEffort"})
_scope = formats.one_of(*_SCOPES)

fields(api.ResourceQuota, spec=ALWAYS)
fields(api.ResourceQuotaSpec, hard=WHOLE_UNITS, scopes=_scope)
fields(
    api.ScopedResourceSelectorRequirement,
    scope_name=(REQUIRED, _scope),
    operator=(REQUIRED, formats.one_of("In", "NotIn", "Exists", "DoesNotExist")),
)


@checks(api.ScopedResourceSelectorRequirement)
def _requirement(test: api.ScopedResourceSelectorRequirement) -> Errors:
    if test.operator != "Exists" and test.scope_name not in ("PriorityClass", "VolumeAttributesClass"):
        yield "operator", f"must be Exists for the scope {quote(test.scope_name)}"
    elif test.operator in ("In", "NotIn") and not test.values:
        yield "values", f"needs at least one value when operator is {test.operator}"
    elif test.operator in ("Exists", "DoesNotExist") and test.values:
        yield "values", f"must be left out when operator is {test.operator}"


@checks(api.ResourceQuotaSpec)
def _spec(spec: api.ResourceQuotaSpec) -> Errors:
    standard = [name for name in sorted(spec.hard) if name in STANDARD or name.startswith(HUGE_PAGES)]
    for name, amount in amounts(spec.hard).items():
        if why := formats.qualified_name(name):
            yield f"hard{entry(name)}", why
        elif "/" not in name and name not in standard:
            hint = did_you_mean(name, STANDARD) or ": an object count is written as count/deployments.apps"
            yield f"hard{entry(name)}", f"{quote(name)} is not a resource that a quota can limit{hint}"
        elif name in COUNTS and amount % 1000:
            yield f"hard{entry(name)}", "must be a whole number"
    standard += [name for name in quota_usage.CAPS if name in spec.hard]
    selected = [each.scope_name for each in spec.scope_selector.match_expressions]
    for path, scopes in (("scopes", {*spec.scopes}), ("scopeSelector.matchExpressions", {*selected})):
        for scope in sorted(scopes & _SCOPES.keys()):
            if unfit := next((name for name in standard if name not in _SCOPES[scope]), None):
                yield path, f"a quota with the scope {scope} cannot limit {unfit}"
        for pair in _OPPOSITES:
            if pair <= scopes:
                yield path, f"nothing is both {' and '.join(sorted(pair))}: keep one of them"


def _create(quota: api.ResourceQuota) -> Errors:
    yield from validate(quota)
    quota.status.MergeFrom(api.ResourceQuotaStatus(hard=quota.spec.hard))


def _update(quota: api.ResourceQuota, old: api.ResourceQuota) -> Errors:
    yield from validate(quota)
    if {*quota.spec.scopes} != {*old.spec.scopes}:
        yield from under("spec", immutable(quota.spec, old.spec, "scopes"))


kind_rules(api.ResourceQuota, create=_create, update=_update)

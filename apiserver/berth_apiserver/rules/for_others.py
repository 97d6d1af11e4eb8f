"""The kinds that Berth only stores, for third-party controllers: Ingresses, IngressClasses and HPAs."""

from berth import api
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors
from berth_apiserver.rules.formats import between, dns_subdomain, non_negative, one_of, positive
from berth_apiserver.rules.schema import ALWAYS, REQUIRED, Default, checks, exactly_one, fields, kind_rules


def _host(name: str) -> str | None:
    return (
        "must be a DNS name, not an IP address"
        if formats.parse_ip(name)
        else dns_subdomain(name.removeprefix("*."))
    )


fields(api.Ingress, api.IngressClass, api.HorizontalPodAutoscaler, spec=ALWAYS)
fields(api.IngressSpec, ingress_class_name=dns_subdomain)
fields(api.IngressRule, host=_host)
fields(api.IngressTLS, hosts=_host, secret_name=dns_subdomain)
fields(api.HTTPIngressRuleValue, paths=REQUIRED)
fields(
    api.HTTPIngressPath,
    path=formats.absolute_path,
    path_type=(REQUIRED, one_of("Exact", "Prefix", "ImplementationSpecific")),
    backend=ALWAYS,
)
fields(api.IngressServiceBackend, name=(REQUIRED, formats.service_name), port=ALWAYS)
fields(api.ServiceBackendPort, name=formats.port_name, number=formats.port_number)
fields(api.IngressClassSpec, controller=REQUIRED)
fields(
    api.IngressClassParametersReference,
    kind=REQUIRED,
    name=REQUIRED,
    scope=(Default("Cluster"), one_of("Cluster", "Namespace")),
)
checks(api.IngressBackend, api.ServiceBackendPort)(exactly_one)


@checks(api.IngressSpec)
def _has_backend(spec: api.IngressSpec) -> Errors:
    if not (spec.rules or spec.HasField("default_backend")):
        yield "", "needs rules or a defaultBackend"


fields(
    api.HorizontalPodAutoscalerSpec,
    scale_target_ref=ALWAYS,
    min_replicas=(Default(1), positive),
    max_replicas=(REQUIRED, positive),
)
fields(api.CrossVersionObjectReference, kind=REQUIRED, name=REQUIRED)
fields(api.MetricSpec, type=(REQUIRED, one_of("Object", "Pods", "Resource", "ContainerResource", "External")))
fields(
    api.MetricTarget,
    type=(REQUIRED, one_of("Utilization", "Value", "AverageValue")),
    average_utilization=positive,
)
fields(
    api.HPAScalingRules,
    select_policy=one_of("Max", "Min", "Disabled"),
    stabilization_window_seconds=between(0, 3600),
)
fields(
    api.HPAScalingPolicy,
    type=(REQUIRED, one_of("Pods", "Percent")),
    value=(REQUIRED, positive),
    period_seconds=(REQUIRED, between(1, 1800)),
)
fields(api.HorizontalPodAutoscalerStatus, current_replicas=non_negative, desired_replicas=non_negative)


@checks(api.HorizontalPodAutoscalerSpec)
def _bounds(spec: api.HorizontalPodAutoscalerSpec) -> Errors:
    if 0 < spec.max_replicas < spec.min_replicas:
        yield "maxReplicas", "must be at least minReplicas"


@checks(api.MetricSpec)
def _one_source(metric: api.MetricSpec) -> Errors:
    return exactly_one(metric, "object", "pods", "resource", "external", "container_resource")


kind_rules(api.Ingress, api.IngressClass, api.HorizontalPodAutoscaler, generation=("spec",))

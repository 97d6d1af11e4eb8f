"""Kueue's kinds: defaults and validation, as its CRDs and webhooks have them."""

from berth import api
from berth_apiserver.rules.schema import kind_rules

kind_rules(api.ResourceFlavor, api.ClusterQueue, api.LocalQueue, api.Cohort, generation=("spec",))

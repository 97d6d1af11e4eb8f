"""The pods behind Services, and those that NetworkPolicies name."""

from berth_controller.reconcilers.services import address_groups, slices

ALL = (slices.RECONCILER, address_groups.RECONCILER)

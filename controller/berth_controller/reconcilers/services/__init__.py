"""The pods behind Services, and those that NetworkPolicies name."""

from berth_controller.reconcilers.services import address_groups, slices, subsets

ALL = (slices.RECONCILER, subsets.RECONCILER, address_groups.RECONCILER)

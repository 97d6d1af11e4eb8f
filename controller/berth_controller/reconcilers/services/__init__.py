"""Services and their endpoints."""

from berth_controller.reconcilers.services import slices

ALL = (slices.RECONCILER,)

"""Volumes and claims.

A binding is made in two writes: first the volume names the claim, and only once that is stored does the
claim name the volume. The first is a compare-and-swap, so no two claims get one volume.
"""

from berth_controller.reconcilers.storage import claim, ephemeral, matching, volume

ALL = (claim.RECONCILER, matching.RECONCILER, volume.RECONCILER, ephemeral.RECONCILER)

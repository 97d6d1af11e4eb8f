"""Send each business line's pods to its own racks. A line is a namespace; the pods need no selector."""

from berth_scheduler.framework import node_filter


@node_filter(name="Racks")
def own_racks(pod, node, racks):
    """`racks` comes from the configuration. Pods of no line share the racks that no line owns."""
    rack = node.labels.get("rack")
    if pod.namespace in racks:
        return rack in racks[pod.namespace] or f"node(s) were not in a rack of {pod.namespace}"
    if any(rack in owned for owned in racks.values()):
        return "node(s) were in a business line's rack"
    return True

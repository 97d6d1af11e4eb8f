"""The fast form: keep the CPU of GPU nodes for the pods that need their GPUs."""

from berth_scheduler.framework import Filter, Reads, Scorer


class KeepCpu(Filter):
    """Other pods must leave some millicores for each idle GPU."""

    name = "SpareGpus"
    reads = Reads.USAGE

    def __init__(self, resource, millicores=1000):
        self.resource, self.millicores = resource, millicores

    def prepare(self, pod, nodes):
        return None if pod.requests.get(self.resource) else pod.requests.get("cpu", 0)

    def filter(self, cpu, nodes, rows):
        kept = nodes.resource(self.resource).free[rows] * self.millicores
        left = nodes.resource("cpu").free[rows] - cpu
        return {"node(s) kept their CPU for idle GPUs": (kept > 0) & (left < kept)}


class PreferPlainNodes(Scorer):
    """And they go elsewhere if they can."""

    name = "SpareGpus"
    reads = Reads.NODE

    def __init__(self, resource):
        self.resource = resource

    def prepare(self, pod, nodes):
        return None if pod.requests.get(self.resource) else True

    def score(self, need, nodes, rows):
        return 100 * (1 - nodes.resource(self.resource).offered[rows])

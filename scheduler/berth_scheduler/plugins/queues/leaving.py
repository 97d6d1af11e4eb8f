"""The pods that go in any case: those that are terminating, and other preemptors' victims."""

import contextlib
from collections.abc import Iterable, Iterator

from berth.conventions import node_health
from berth_scheduler.framework import PodInfo, Shape
from berth_scheduler.plugins.queues.ledger import Charges, Ledger


class Leaving:
    """There may be thousands, so they are taken off the table only on a row that is being tried."""

    def __init__(self, ledger: Ledger, preemptor: str) -> None:
        self._ledger, nodes = ledger, ledger.nodes
        self._preemptor = preemptor
        chosen = {
            uid: node for by, each in nodes.victims.items() if by != preemptor for uid, node in each.items()
        }
        rows = {row for tally in ledger.terminating for row in tally.rows}
        rows |= {row for node in {*chosen.values()} if (row := nodes.row_of(node)) is not None}
        self.by_row: dict[int, dict[str, PodInfo]] = {
            row: {
                uid: pod
                for uid, pod in nodes.infos[row].pods.items()
                if pod.shape.terminating or uid in chosen
            }
            for row in sorted(rows)
            # Skip unreachable nodes, where a pod may stay terminating for ever.
            if all(taint.key != node_health.UNREACHABLE for taint in nodes.infos[row].node.spec.taints[:])
        }

    def has(self, uid: str, row: int) -> bool:
        return uid in self.by_row.get(row, ())

    def charges(self, rows: Iterable[int]) -> Charges:
        """What those on these rows are charged."""
        ledger = self._ledger
        on_rows = ((ledger.flavors_on(row), self.by_row[row].values()) for row in rows)
        return ledger.total([(flavors, pod.shape) for flavors, pods in on_rows for pod in pods])

    @contextlib.contextmanager
    def off(self, row: int) -> Iterator[None]:
        """Free their room on a row, and leave the quotas as they are."""
        if row not in self.by_row:
            yield
            return
        with (
            self._ledger.supposing(self.charges([row])),
            self._ledger.nodes.trial(row, without=self.by_row[row]),
        ):
            yield

    def roomy(self, pod: Shape) -> Iterator[int]:
        """The rows where they leave the pod enough of each resource, beside the other nominated pods."""
        nodes = self._ledger.nodes
        wanted = [
            (name, amount) for name, amount in pod.requests.items() if amount and nodes.has_resource(name)
        ]
        for row, leaving in self.by_row.items():
            info = nodes.infos[row]
            nominated = nodes.nominations.ahead_of(self._preemptor, pod.spec.priority, info.name)
            if all(
                info.requested.get(name, 0)
                + _total(nominated.values(), name)
                - _total(leaving.values(), name)
                + amount
                <= info.allocatable.get(name, 0)
                for name, amount in wanted
            ):
                yield row


def _total(pods: Iterable[PodInfo], resource: str) -> int:
    return sum([pod.shape.requests.get(resource, 0) for pod in pods])

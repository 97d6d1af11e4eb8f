"""What each namespace holds, has lately held, and has held over time. Times are whole seconds since 1970.

Every replica counts for itself from what it watches. The leader stores its counts, and the others adopt them.
"""

import itertools
from collections.abc import Mapping

from berth import api
from berth.conventions import queues as queue_names
from berth.machinery import objects, quantity
from berth_scheduler.core.sharing.periods import Periods
from berth_scheduler.core.sharing.run_times import RunTimes, can_finish
from berth_scheduler.core.state.cache import Cache
from berth_scheduler.framework import NodeTable, Scores, Shape
from berth_scheduler.plugins import queues
from berth_scheduler.plugins.gpu import devices

# The most queues in one namespace's record, to keep it within the API's size limit for an object. The least
# recently used are dropped.
_MOST_QUEUES = 20
# Use that does not change is stored this often, since its pods may end while no scheduler runs.
_CHECKPOINT_SECONDS = 300


class Account:
    def __init__(self, now: int) -> None:
        # All below is counted up to this time. It is 0 until the cluster has been listed.
        self.at = now
        self.requested: dict[str, float] = {}
        self.recent: dict[str, float] = {}
        # By the name of the LocalQueue that pods ask for: what `Periods` counts, and the number of pods.
        self.rates: dict[str, list[float]] = {}
        self.periods: dict[tuple[str, str], Periods] = {}
        self.run_times = RunTimes()
        self.reserved_for = ""
        self.share: float | None = None
        # Whether the cluster has its record, and the `until` of the last that this replica wrote.
        self.is_stored, self.written_until = False, 0


class Accounts:
    def __init__(self, cache: Cache, half_life: float) -> None:
        self.now = 0
        self._cache, self._nodes, self._half_life = cache, cache.nodes, half_life
        self._by_namespace: dict[str, Account] = {}
        self._unsaved: dict[str, None] = {}
        self._finite_pods = 0
        self._capacity: dict[str, float] = {}
        self._capacity_at = 0

    def tick(self, now: int) -> None:
        """Advance the clock. Changes since the last tick count as made at the time of that tick.

        The first call must come after the cluster is listed.
        """
        self._settle()
        if not self.now:
            for account in self._by_namespace.values():
                account.at = min(account.at or now, now)
        if now // _CHECKPOINT_SECONDS != self.now // _CHECKPOINT_SECONDS:
            self._unsaved.update({name: None for name, each in self._by_namespace.items() if each.rates})
        self.now = now

    def of(self, namespace: str) -> Account:
        """The namespace's account. Its run times are current, but its usage may not be counted up to now."""
        account = self._by_namespace.get(namespace)
        return account or self._by_namespace.setdefault(namespace, Account(self.now))

    def change(self, namespace: str) -> Account:
        """The account, counted up to now, and due to be stored."""
        account = self.of(namespace)
        if account.at < self.now:
            self._advance(namespace, account)
        account.share = self._unsaved[namespace] = None
        return account

    def has_finite_pods(self) -> bool:
        self._settle()
        return self._finite_pods > 0

    def share(self, namespace: str) -> float:
        """The namespace's dominant share: current plus recent use, as a fraction of the cluster."""
        if self._cache.unaccounted:
            self._settle()
        if self._capacity_at != self._nodes.node_changes.clock:
            self._count_capacity()
        account = self.of(namespace)
        if account.at < self.now:
            self._advance(namespace, account)
        if account.share is None:
            share, requested, recent = 0.0, account.requested, account.recent
            for name, total in self._capacity.items():
                if (fraction := (requested.get(name, 0) + recent.get(name, 0)) / total) > share:
                    share = fraction
            account.share = share
        return account.share

    def fraction(self, requests: Mapping[str, int]) -> float:
        """The dominant share of these requests, by the cluster's capacity at the latest call of `share`."""
        return max((requests.get(name, 0) / total for name, total in self._capacity.items()), default=0)

    def namespaces(self) -> list[str]:
        self._settle()
        return [*self._by_namespace]

    def claims(self) -> list[tuple[str, str]]:
        """The jobs that were last known to have room held for them, each with its namespace."""
        return [(name, each.reserved_for) for name, each in self._by_namespace.items() if each.reserved_for]

    def adopt(self, record: api.UsageRecord, is_deleted: bool) -> None:
        """Take in a stored record. The pods that hold room now count as having done so since its end."""
        self._settle()
        account = self.of(record.metadata.name)
        account.is_stored = not is_deleted
        if is_deleted:
            record = api.UsageRecord(until={"seconds": self.now})
        elif record.until.seconds <= account.written_until:
            return
        account.at, account.share, account.reserved_for = record.until.seconds, None, record.reserved_for
        account.recent = {
            name: float(quantity.parse(each.string or "0")) * _scale(name)
            for name, each in record.recent.items()
        }
        account.periods = {(it.local_queue, it.cluster_queue): Periods(it.periods) for it in record.queues}
        account.run_times = RunTimes(record.run_times)

    def record(self, namespace: str) -> api.UsageRecord:
        """Up to now."""
        self._settle()
        self._advance(namespace, account := self.of(namespace))
        return api.UsageRecord(
            metadata={"name": namespace},
            until=objects.timestamp(account.at),
            recent={
                name: api.Quantity(string=f"{amount / _scale(name):.9f}")
                for name, amount in account.recent.items()
            },
            queues=[
                api.QueueUsage(local_queue=local, cluster_queue=cluster, periods=periods.stored())
                for (local, cluster), periods in account.periods.items()
            ],
            run_times=account.run_times.stored(),
            reserved_for=account.reserved_for,
        )

    def take_unsaved(self, most: int) -> list[tuple[api.UsageRecord, bool]]:
        """Take the changed records that have waited longest, each with whether it is stored already."""
        self._settle()
        taken = []
        for namespace in [*itertools.islice(self._unsaved, most)]:
            del self._unsaved[namespace]
            record, account = self.record(namespace), self.of(namespace)
            account.written_until = record.until.seconds
            taken.append((record, account.is_stored))
        return taken

    def _settle(self) -> None:
        changes = self._cache.unaccounted
        for shape, count in changes.items():
            if count:
                self._add(shape, count)
        changes.clear()

    def _add(self, pod: Shape, count: int) -> None:
        account, requests, gpus = self.change(pod.namespace), pod.requests, 0.0
        requested = account.requested
        for name, amount in requests.items():
            if total := requested.pop(name, 0) + amount * count:
                requested[name] = total
            if name.endswith("/gpu"):
                gpus += amount * devices.WHOLE
        if devices.FRACTION in pod.annotations and (ask := devices.ask_of(pod)).is_fraction:
            gpus += ask.share
            requested[devices.RESOURCE] = (
                requested.get(devices.RESOURCE, 0) + count * ask.share / devices.WHOLE
            )
        rates = account.rates.setdefault(
            queue := pod.labels.get(queue_names.LABEL) or queue_names.DEFAULT, [0, 0, 0, 0]
        )
        rates[0] += count * requests.get("cpu", 0)
        rates[1] += count * gpus
        rates[2] += count * requests.get("memory", 0) / 2**20
        rates[3] += count
        if not rates[3]:
            del account.rates[queue]
        self._finite_pods += count * can_finish(pod)

    def _advance(self, namespace: str, account: Account) -> None:
        since, now = account.at, self.now
        if since >= now:
            return
        kept, recent, requested = 0.5 ** ((now - since) / self._half_life), account.recent, account.requested
        account.at, account.share = now, None
        # Users can make up names of resources.
        account.recent = {
            name: recent.get(name, 0) * kept + requested.get(name, 0) * (1 - kept)
            for name in recent.keys() | requested.keys()
            if self._nodes.has_resource(name)
        }
        by_queue: dict[tuple[str, str], list[float]] = {}
        for local, rates in account.rates.items():
            cluster = queues.cluster_queue(namespace, local, self._nodes)
            key = (local, cluster) if cluster else ("", "")
            by_queue[key] = (
                [*map(sum, zip(by_queue[key], rates, strict=False))] if key in by_queue else rates[:3]
            )
        for key, rates in by_queue.items():
            periods = account.periods[key] = account.periods.pop(key, Periods())
            periods.add(rates, since, now)
        while len(account.periods) > _MOST_QUEUES:
            del account.periods[next(iter(account.periods))]

    def _count_capacity(self) -> None:
        nodes = self._nodes
        names = {
            name
            for row in nodes.node_changes.each_since(self._capacity_at)
            for name in nodes.infos[row].allocatable
        }
        names |= self._capacity.keys()
        totals = {name: float(allocatable(nodes, name)[nodes.present].sum()) for name in sorted(names)}
        capacity, self._capacity_at = (
            {name: it for name, it in totals.items() if it},
            nodes.node_changes.clock,
        )
        if capacity != self._capacity:
            self._capacity = capacity
            for account in self._by_namespace.values():
                account.share = None


def allocatable(nodes: NodeTable, resource: str) -> Scores:
    """By row."""
    columns = nodes.resource(resource)
    return columns.divisor * columns.offered


def _scale(resource: str) -> int:
    """The scheduler counts CPUs in thousandths, and all else in whole units."""
    return 1000 if resource == "cpu" else 1

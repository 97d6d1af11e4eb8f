"""A store, a watch that lags and breaks, and a scheduler at its far end, all moved by hand."""

import itertools
import math

from berth import api
from berth.client.watching import Reflector
from berth.machinery import kinds, objects
from tests.scheduler import builders


def key_of(obj):
    return type(obj).__name__, obj.metadata.namespace, obj.metadata.name


def is_open(pod):
    """Whether a bind of the pod can still be shown to have gone either way."""
    return not pod.spec.node_name and not objects.is_finished(pod)


class World:
    def __init__(self, *existing, seed=0):
        self.scheduler = builders.scheduler_of(seed=seed)
        self.mirror = Reflector([])
        self.stored = {}
        # By UID: the binds that the scheduler has asked for, and of which it has yet to hear.
        self.assumed = {}
        self.now = 0
        self._unseen = []
        self._versions = itertools.count(1)
        self.create(*existing)
        self.relist()

    def all(self, kind):
        return [obj for obj in self.stored.values() if isinstance(obj, kind)]

    def pod(self, name):
        return self.stored["Pod", "default", name]

    def create(self, *new):
        """Each gets a new UID, and takes the place of any object of its name."""
        for obj in map(objects.copy, new):
            if key_of(obj) in self.stored:
                self.delete(obj)
            version = next(self._versions)
            obj.metadata.uid, obj.metadata.creation_timestamp.seconds = f"uid-{version}", version
            self._write(api.WatchEvent.ADDED, obj)

    def update(self, obj, **changes):
        """Merge fields into the stored object of this name."""
        changed = objects.copy(self.stored[key_of(obj)])
        changed.MergeFrom(type(obj)(**changes))
        self._write(api.WatchEvent.MODIFIED, changed)

    def replace(self, obj):
        """Store another state under the UID that the name has."""
        changed, known = objects.copy(obj), self.stored.get(key_of(obj))
        if known is None:
            self.create(obj)
        else:
            changed.metadata.uid = known.metadata.uid
            self._write(api.WatchEvent.MODIFIED, changed)

    def delete(self, obj):
        self._unseen.append(_event(api.WatchEvent.DELETED, self.stored.pop(key_of(obj))))

    def deliver(self, count=None):
        """Let the watch show some of what has happened, or all."""
        events = self._unseen[:count]
        del self._unseen[:count]
        self._take(events, next(self._versions))

    def relist(self):
        """Lose all that the watch has not shown, and list in two pages."""
        self._unseen.clear()
        self.mirror.expire()
        self.mirror.request()
        listing = [_event(api.WatchEvent.ADDED, obj) for obj in reversed(self.stored.values())]
        self._take(listing[::2], 0)
        self._take(listing[1::2], next(self._versions))

    def decide(self):
        """Wait for the scheduler's next step. None if it has nothing to do until something changes."""
        while (due := self.scheduler.next_due()) < math.inf:
            self.now = max(self.now, due)
            if decision := self.scheduler.decide(self.now):
                if decision.node:
                    self.assumed[decision.pod.metadata.uid] = decision.node
                return decision
        return None

    def settle(self):
        """Deliver all, and decide all. Returns the node of each pod that was given one."""
        self.deliver()
        return {each.pod.metadata.name: each.node for each in iter(self.decide, None) if each.node}

    def bind(self, uid):
        """Answer a bind as the API server does."""
        pod = self._stored_pod(uid)
        if pod and is_open(pod) and not objects.is_deleting(pod):
            self.update(pod, spec={"node_name": self.assumed[uid]})
        elif not pod or pod.spec.node_name != self.assumed[uid]:
            self.refuse(uid)

    def refuse(self, uid):
        del self.assumed[uid]
        self.scheduler.refused(uid, "no", self.now)

    def forget_unconfirmed(self):
        self.assumed.clear()
        self.scheduler.forget_unconfirmed()

    def store_nominations(self):
        for uid, entry in self.scheduler.queue.entries.items():
            pod = self._stored_pod(uid)
            if pod and is_open(pod) and pod.status.nominated_node_name != entry.nomination:
                changed = objects.copy(pod)
                changed.status.nominated_node_name = entry.nomination
                self.replace(changed)

    def evict(self):
        """Start the deletion of the victims that are due. Returns their names."""
        due = [each.victim for each in self.scheduler.pending.preemptions.due()]
        mark = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        for pod in due:
            if self._stored_pod(pod.metadata.uid):
                self.update(
                    pod, metadata={"deletion_timestamp": {"seconds": 1}}, status={"conditions": [mark]}
                )
        return [pod.metadata.name for pod in due]

    def seen(self):
        """What the watch has shown, with what the scheduler has decided since written in."""
        seen = []
        for uid, obj in self.mirror.objects.items():
            if uid in self.assumed:
                seen.append(builders.bound(obj, self.assumed[uid]))
            elif entry := self.scheduler.queue.entries.get(uid):
                seen.append(objects.copy(obj))
                seen[-1].status.nominated_node_name = entry.nomination
            else:
                seen.append(obj)
        return seen

    def _stored_pod(self, uid):
        return next((pod for pod in self.all(api.Pod) if pod.metadata.uid == uid), None)

    def _write(self, event_type, obj):
        obj.metadata.resource_version = str(next(self._versions))
        self.stored[key_of(obj)] = obj
        self._unseen.append(_event(event_type, obj))

    def _take(self, events, version):
        for change in self.mirror.take(api.WatchBatch(events=events, version=version)):
            self.scheduler.observe(change)
            obj = change.object
            if isinstance(obj, api.Pod) and (change.type == "DELETED" or not is_open(obj)):
                self.assumed.pop(obj.metadata.uid, None)


def _event(event_type, obj):
    return api.WatchEvent(type=event_type, object=kinds.pack(obj))

"""A client that watches pods as any program would, and records all that it receives."""

from berth import AsyncClient, Connection, api
from berth.client.watching import Reflector
from berth.machinery.kinds import Object
from berth_apiserver.store.layout import revision_of
from berth_deploy.drills.checker import PodChange
from berth_deploy.drills.client_checks import WatchSegment


def revision(obj: Object) -> int:
    return revision_of(int(obj.metadata.resource_version), epoch=0)


class Watcher:
    def __init__(self, name: str, connection: Connection) -> None:
        self.name = name
        self.segments: list[WatchSegment] = []
        # The revision of each pod, by UID, from the events alone.
        self.pods: dict[str, int] = {}
        self._connection = connection

    async def run(self) -> None:
        mirror = Reflector([api.Selection(kind="pods")])
        async with AsyncClient(self._connection, retry_for=None) as client:
            async for batch in client._follow(mirror, timeout=None):
                was_listing = mirror.is_listing
                changes = [PodChange(revision(obj), type, obj.metadata.uid) for type, obj, _ in batch]
                for change in changes:
                    self.pods[change.uid] = change.revision
                    if change.type == "DELETED":
                        del self.pods[change.uid]
                if not was_listing:
                    self.segments[-1].changes += changes
                    self.segments[-1].reached = revision_of(mirror.version, epoch=0)
                elif not mirror.is_listing:
                    self.segments.append(WatchSegment(revision_of(mirror.version, epoch=0), dict(self.pods)))

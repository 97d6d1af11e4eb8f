"""Notes on each CSINode the volumes that are attached to it: the core knows no VolumeAttachments."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from berth import Change, api
from berth.machinery import objects
from berth_scheduler.kubernetes.decoding import Other
from berth_scheduler.plugins.unmodelled import at
from berth_scheduler.plugins.volumes.attachments import ATTACHED


class Attachments:
    def __init__(self) -> None:
        # By node, and then by the attachment's UID, the name of its PersistentVolume.
        self._volumes = defaultdict[str, dict[str, str]](dict)
        self._csi_nodes: dict[str, api.CSINode] = {}

    def apply(self, changes: Iterable[Change]) -> Iterator[Change]:
        """A change of a VolumeAttachment becomes one of its CSINode. Other kinds pass as they are."""
        for change in changes:
            obj, is_gone = change.object, change.type == "DELETED"
            if isinstance(obj, api.CSINode):
                self._csi_nodes[obj.metadata.name] = self._annotate(obj)
                if is_gone:
                    del self._csi_nodes[obj.metadata.name]
                yield change
            elif isinstance(obj, Other) and obj.manifest["kind"] == "VolumeAttachment":
                yield from self._attach(obj, is_gone)
            else:
                yield change

    def _attach(self, attachment: Other, is_gone: bool) -> Iterator[Change]:
        spec, uid = attachment.manifest["spec"], attachment.metadata.uid
        volumes, name = self._volumes[spec["nodeName"]], at(spec, "source", "persistentVolumeName")
        if not name or (uid in volumes) != is_gone:
            return
        if is_gone:
            del volumes[uid]
        else:
            volumes[uid] = name
        if before := self._csi_nodes.get(spec["nodeName"]):
            after = self._csi_nodes[spec["nodeName"]] = self._annotate(objects.copy(before))
            yield Change("MODIFIED", after, before)

    def _annotate(self, csi_node: api.CSINode) -> api.CSINode:
        csi_node.metadata.annotations[ATTACHED] = " ".join(self._volumes[csi_node.metadata.name].values())
        return csi_node

"""Events that say why something waits."""

from berth import api
from berth.conventions import volumes
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller.plan import Plan
from berth_controller.state import State

SOURCE = "persistentvolume-controller"


def once(about: Object, state: State, now: float, type: str, reason: str, message: str) -> Plan:
    """Record an Event unless it is stored, so that neither a failover nor an idle cluster repeats it."""
    event = volumes.event_once(about, SOURCE, type, reason, message, now)
    namespace = state.named(api.Namespace, "", event.metadata.namespace)
    closed = namespace is not None and objects.is_deleting(namespace)
    stored = state.named(api.Event, event.metadata.namespace, event.metadata.name)
    return Plan() if closed or stored else Plan(create=[event])

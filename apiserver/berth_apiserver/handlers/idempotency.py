"""Idempotent retries: a request that is sent several times takes effect once.

A retry first records its attempt number in etcd. Every write checks that record, so no earlier attempt can
commit afterwards, however late it is. What those did commit is found by the request's mark on each value.
"""

from berth.errors import Unavailable
from berth.machinery.kinds import Kind
from berth_apiserver.store import layout
from berth_apiserver.store.cache import Cache, Entry
from berth_apiserver.store.commit import Write
from berth_apiserver.store.layout import Check, Put
from berth_apiserver.store.store import Store

# Far longer than any server or network holds on to a request.
_RECORD_SECONDS = 3600


def check(cache: Cache, request: bytes, attempt: int) -> Check:
    """What this attempt's transactions must check. Raises Unavailable if it has been superseded."""
    key = layout.repeat_key(request)
    latest, revision = cache.repeats.get(key, (0, 0))
    if latest > attempt:
        raise Unavailable("a later attempt at this request has taken over")
    return Check(key, revision)


async def take_over(store: Store, request: bytes, attempt: int) -> dict[tuple[Kind, bytes], Entry]:
    """Shut out earlier attempts. Returns what they wrote, by kind and mark, as far as the history goes.

    The cache must be up to date.
    """
    lease = await store.etcd.grant(_RECORD_SECONDS)
    while True:
        unchanged = check(store.cache, request, attempt)
        record = Put(unchanged.key, b"%d" % attempt, lease)
        if all(await store.write([Write([unchanged], [record])], alone=True)):
            written = (transition.new for transition in store.cache.since(store.cache.floor))
            return {
                (each.kind, each.mark): each for each in written if each and each.mark.startswith(request)
            }
        await store.sync()

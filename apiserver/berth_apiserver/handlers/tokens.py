"""Issues and reviews ServiceAccounts' tokens."""

import time

from berth import api
from berth.conventions import accounts
from berth.errors import Conflict, Invalid, Unauthenticated
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.access import tokens
from berth_apiserver.access.actions import Action
from berth_apiserver.access.registry import Registry
from berth_apiserver.access.users import User
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.store import naming
from berth_apiserver.store.store import Store
from berth_apiserver.writes.admission import ACCOUNT

_MAX_AUDIENCES, _MAX_AUDIENCE_LENGTH = 16, 500


class Tokens:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._store, self._registry = store, registry

    async def issue(self, request: api.TokenRequest, authz: Authorizer) -> api.Token:
        await self._store.sync()
        authz.confirm()
        name = naming.name(ACCOUNT, request.namespace, request.service_account)
        request.namespace, action = name[0], Action.on("create", ACCOUNT, *name, "token")
        if not (authz.agent and authz.agent.may_request_token(request, self._store.cache)):
            authz.require(action)
        now, seconds = int(time.time()), request.lifetime_seconds or accounts.USUAL_SECONDS
        if not accounts.LEAST_SECONDS <= seconds <= 2**32:
            raise Invalid.at("spec.expirationSeconds", f"must be from {accounts.LEAST_SECONDS} to {2**32}")
        audiences = request.audiences
        if len(audiences) > _MAX_AUDIENCES or any(len(each) > _MAX_AUDIENCE_LENGTH for each in audiences):
            why = f"there may be {_MAX_AUDIENCES}, of {_MAX_AUDIENCE_LENGTH} characters each"
            raise Invalid.at("spec.audiences", why)
        account, holder = self._store.cache.get(ACCOUNT, name), self._holder(request)
        if account is None and name[1] == "default" and isinstance(holder, api.Pod):
            # A pod does not wait for the controller to make that account.
            account = api.ServiceAccount(metadata={"namespace": name[0], "name": name[1]})
        if account is None:
            raise naming.not_found(ACCOUNT, name[1])
        token = self._registry.signer.sign(account, holder, audiences, now, seconds)
        authz.audit_events.append((action, "created"))
        end = objects.timestamp(now + seconds)
        return api.Token(token=token, expiration_timestamp=end, key=self._registry.signer.key_name)

    async def review(self, token: str, audiences: list[str]) -> tuple[User, list[str]]:
        """A token's user, and those of the audiences that it is for. Raises Unauthenticated."""
        await self._store.sync()
        registry, audiences = self._registry, audiences or [tokens.ISSUER]
        registry.refresh()
        if tokens.is_signed(token):
            user, audiences = registry.signer.verified(token, audiences)
        elif tokens.ISSUER in audiences:
            user, audiences = registry.of_token(token), [tokens.ISSUER]
        else:
            raise Unauthenticated("the token is not for any of these audiences")
        registry.confirm(user, time.time())
        return user, audiences

    def _holder(self, request: api.TokenRequest) -> Object:
        if not request.HasField("bound_to"):
            return None
        wanted = request.bound_to
        if wanted.kind not in ("Pod", "Secret"):
            raise Invalid.at("spec.boundObjectRef.kind", "must be Pod or Secret")
        kind = kinds.find(wanted.kind)
        if (holder := self._store.cache.get(kind, (request.namespace, wanted.name))) is None:
            raise naming.not_found(kind, wanted.name)
        if wanted.uid not in ("", holder.metadata.uid):
            raise Conflict(f"{naming.shown(kind, wanted.name)} has another UID: it has been replaced")
        if isinstance(holder, api.Pod) and objects.account_of(holder) != request.service_account:
            raise Invalid(f'the pod "{wanted.name}" runs as another ServiceAccount')
        return holder

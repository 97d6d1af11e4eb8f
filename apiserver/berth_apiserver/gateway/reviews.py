"""`kubectl auth can-i` and `whoami`."""

from berth import api
from berth.machinery import codec
from berth.machinery.codec import Json
from berth.v1 import rest_pb2
from berth_apiserver.access.rbac import Rule, RuleIndex
from berth_apiserver.gateway.request import Reply, Request
from berth_apiserver.gateway.routes import REVIEWS
from berth_apiserver.handlers.issuer import Issuer


class Reviews:
    def __init__(self, issuer: Issuer) -> None:
        self._issuer = issuer

    async def access(self, req: Request) -> Reply:
        spec = req.body.message(rest_pb2.SelfSubjectAccessReview).spec
        asked, path = spec.resource_attributes, spec.non_resource_attributes
        resource = f"{asked.resource}/{asked.subresource}" if asked.subresource else asked.resource
        action = api.Action(
            verb=asked.verb, group=asked.group, resource=resource, namespace=asked.namespace, name=asked.name
        )
        answer = await self._ask(req, action)
        rules = RuleIndex(map(Rule.of, answer.rules))
        on_path = rules.with_verb(path.verb) & rules.with_url(path.path)
        return _reply(req, codec.to_json(spec), {"allowed": answer.allowed or bool(path.path and on_path)})

    async def rules(self, req: Request) -> Reply:
        spec = req.body.message(rest_pb2.SelfSubjectRulesReview).spec
        rules = [*map(codec.to_json, (await self._ask(req, api.Action(namespace=spec.namespace))).rules)]
        status = {
            "resourceRules": [rule for rule in rules if "resources" in rule],
            "nonResourceRules": [rule for rule in rules if "resources" not in rule],
            "incomplete": False,
        }
        return _reply(req, codec.to_json(spec), status)

    async def user(self, req: Request) -> Reply:
        answer = await self._ask(req, None)
        return _reply(req, None, {"userInfo": {"username": answer.user, "groups": [*answer.groups]}})

    async def _ask(self, req: Request, action: api.Action | None) -> api.ReviewResponse:
        return await self._issuer.review(api.ReviewRequest(action=action), req.ctx.authz)


def _reply(req: Request, spec: Json | None, status: Json) -> Reply:
    version, kind = REVIEWS[req.route.subresource]
    asked = {} if spec is None else {"spec": spec}
    return Reply.of({"kind": kind, "apiVersion": version, "metadata": {}, **asked, "status": status}, 201)

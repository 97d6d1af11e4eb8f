"""`kubectl auth can-i`, `whoami` and `create token`, and the reviews that programs ask for others."""

from berth import api
from berth.conventions.accounts import USUAL_SECONDS
from berth.errors import Invalid, Unauthenticated
from berth.machinery import codec
from berth.machinery.codec import Json
from berth.v1 import rest_pb2
from berth_apiserver.access import tokens
from berth_apiserver.access.actions import AUTHENTICATION, AUTHORIZATION, Action
from berth_apiserver.access.rbac import Rule, RuleIndex
from berth_apiserver.access.users import ANONYMOUS
from berth_apiserver.gateway.request import Reply, Request
from berth_apiserver.gateway.routes import REVIEWS
from berth_apiserver.handlers.issuer import Issuer
from berth_apiserver.handlers.tokens import Tokens


class Reviews:
    def __init__(self, issuer: Issuer, tokens: Tokens) -> None:
        self._issuer, self._tokens = issuer, tokens

    async def access(self, req: Request) -> Reply:
        spec, about = req.body.message(rest_pb2.SelfSubjectAccessReview).spec, api.ReviewRequest()
        return await self._access(req, spec, about)

    async def access_of_another(self, req: Request) -> Reply:
        await req.ctx.authorize(lambda: [Action("create", AUTHORIZATION, req.route.subresource)])
        spec = req.body.message(rest_pb2.SubjectAccessReview).spec
        if not (spec.user or spec.groups):
            raise Invalid.at("spec.user", "is required, unless there are groups")
        return await self._access(
            req, spec, api.ReviewRequest(user=spec.user or ANONYMOUS.name, groups=spec.groups)
        )

    async def token(self, req: Request) -> Reply:
        await req.ctx.authorize(lambda: [Action("create", AUTHENTICATION, req.route.subresource)])
        spec = req.body.message(rest_pb2.TokenReview).spec
        try:
            user, audiences = await self._tokens.review(spec.token, [*spec.audiences])
        except Unauthenticated as error:
            return _reply(req, codec.to_json(spec), {"authenticated": False, "user": {}, "error": str(error)})
        bound = {plural: (name, uid) for plural, _, name, uid in user.bound_to}
        about_pod = zip(("name", "uid"), bound.get("pods", ()), strict=False)
        who = {
            "username": user.name,
            "uid": bound.get("serviceaccounts", ("", ""))[1],
            "groups": user.groups,
            "extra": {f"authentication.kubernetes.io/pod-{key}": [value] for key, value in about_pod},
        }
        return _reply(req, codec.to_json(spec), {"authenticated": True, "user": who, "audiences": audiences})

    async def new_token(self, req: Request) -> Reply:
        spec, route = req.body.message(rest_pb2.TokenRequest).spec, req.route
        held_by = spec.bound_object_ref
        request = api.TokenRequest(
            namespace=route.namespace,
            service_account=route.name,
            audiences=spec.audiences,
            lifetime_seconds=spec.expiration_seconds,
            bound_to={"kind": held_by.kind, "name": held_by.name, "uid": held_by.uid}
            if held_by.name
            else None,
        )
        made = codec.to_json(await self._tokens.issue(request, req.ctx.authz))
        asked = {"audiences": [tokens.ISSUER], "expirationSeconds": USUAL_SECONDS} | codec.to_json(spec)
        header = {"kind": "TokenRequest", "apiVersion": f"{AUTHENTICATION}/v1"}
        metadata = {"name": route.name, "namespace": route.namespace}
        status = made | {"token": ""} if "dryRun" in req.query else made
        return Reply.of(header | {"metadata": metadata, "spec": asked, "status": status}, 201)

    async def _access(self, req: Request, spec: rest_pb2.AccessReviewSpec, about: api.ReviewRequest) -> Reply:
        asked, path = spec.resource_attributes, spec.non_resource_attributes
        resource = f"{asked.resource}/{asked.subresource}" if asked.subresource else asked.resource
        action = api.Action(
            verb=asked.verb, group=asked.group, resource=resource, namespace=asked.namespace, name=asked.name
        )
        about.action.CopyFrom(action)
        answer = await self._issuer.review(about, req.ctx.authz)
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

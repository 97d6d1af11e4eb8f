"""Create, update, patch, delete, bind and evict. Each is made of the same steps as in the gRPC API."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any

from berth import api
from berth.client.operations import BATCH_ITEMS, Result, as_version
from berth.errors import Conflict, Invalid, NotFound
from berth.machinery import codec
from berth.machinery.kinds import Object
from berth.v1 import rest_pb2
from berth_apiserver import rules
from berth_apiserver.access.actions import Action
from berth_apiserver.gateway import bodies, reading, scale, status
from berth_apiserver.gateway.request import Reply, Request
from berth_apiserver.gateway.routes import is_true, number
from berth_apiserver.gateway.status import FieldConflict, Unsupported
from berth_apiserver.handlers.reads import Reads
from berth_apiserver.handlers.writes import Writes
from berth_apiserver.merge import patches
from berth_apiserver.merge.bounds import MAX_CHARACTERS, Budget
from berth_apiserver.merge.managers import APPLY, Manager
from berth_apiserver.rules import sizes
from berth_apiserver.writes.delete import DeleteCollectionItem
from berth_apiserver.writes.save import Create, Edit, Save
from berth_apiserver.writes.server_side_apply import ServerSideApply

_MAX_MANAGER = 128
# Kubernetes answers a deletion of these with the object, not a Status, and its clients expect that.
_RETURNED_ON_DELETE = (
    *(api.Pod, api.Service, api.ServiceAccount),
    *(api.PersistentVolume, api.PersistentVolumeClaim, api.StorageClass, api.CSINode),
)


class Writing:
    def __init__(self, writes: Writes, reads: Reads) -> None:
        self._writes, self._reads = writes, reads

    async def create(self, req: Request) -> Reply:
        view, obj = req.view, _object(req, req.body.manifest(req.kind))
        req.route = req.route._replace(name=obj.metadata.name)
        _warn_of_inert(req, obj)
        result = await self._save(req, obj, lambda it, seed: Create(it, seed, req.kind))
        return Reply.of(view.single(_object_of(result)), 201)

    async def update(self, req: Request) -> Reply:
        if req.route.subresource == "scale":
            size = req.body.message(rest_pb2.Scale)
            _fill_from_path(req, size.metadata, must_name=True)
            return await self._edit(req, partial(scale.applied, req.kind, scale=size))

        def change(old: Object) -> Object:
            req.warnings.clear()
            return _object(req, req.body.manifest(req.kind, old), must_name=True)

        return await self._edit(req, change)

    async def patch(self, req: Request) -> Reply:
        media_type = req.body.media_type
        if media_type == bodies.APPLY:
            return await self._apply(req)
        if media_type not in (
            known := patches.types_for(req.kind.is_custom and req.route.subresource != "scale")
        ):
            why = f"a patch must be one of {', '.join((*known, bodies.APPLY))}"
            raise Unsupported(why, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        patch = req.body.json()

        def change(old: Object) -> Object:
            req.warnings.clear()
            if req.route.subresource != "scale":
                sizes.screen(req.kind, patches.pieces(media_type, patch), len(req.body.data), lambda *_: old)
                patched = patches.apply(media_type, old.DESCRIPTOR, codec.to_manifest(old, req.kind), patch)
                # A small patch can copy a list many times.
                sizes.screen(req.kind, [patched], MAX_CHARACTERS, lambda *_: old)
                return _object(req, patched)
            patched = patches.apply(media_type, rest_pb2.Scale.DESCRIPTOR, scale.of(req.kind, old), patch)
            return scale.applied(req.kind, old, bodies.part(rest_pb2.Scale, patched))

        return await self._edit(req, change)

    async def _apply(self, req: Request) -> Reply:
        _, part, _, namespace, name = req.route
        if not req.query.get("fieldManager"):
            raise Invalid.at("fieldManager", "is required for a server-side apply")
        wanted, manager = req.body.json(), Manager(_manager(req), APPLY, part)
        if part == "scale":
            replicas = bodies.part(rest_pb2.Scale, wanted).spec.replicas
            header = {
                "apiVersion": req.kind.api_version,
                "kind": req.kind.name,
                "metadata": wanted.get("metadata"),
            }
            wanted = scale.with_replicas(req.kind, header, replicas)
        sizes.screen(req.kind, [wanted], len(req.body.data), partial(self._writes.stored, req.kind))
        given = _object(req, wanted := Budget().copy(wanted))
        if not (wanted.get("apiVersion") and wanted.get("kind")) or given.metadata.managed_fields:
            raise Invalid("an applied object must have apiVersion and kind, and no metadata.managedFields")
        wanted["metadata"] = wanted.get("metadata") or {}
        named = req.kind.message(metadata={"namespace": namespace, "name": name})
        # The applied part has been judged by `fieldValidation` already.
        decode = partial(_decode, req, validation="Ignore", warnings=[])
        step = ServerSideApply(
            named, uuid.uuid4().hex, req.kind, wanted, manager, is_true(req.query, "force"), decode
        )
        view, result = req.view, await self._save(req, named, lambda *_: step)
        if isinstance(result.error, Conflict) and step.conflicts:
            raise FieldConflict(str(result.error), step.conflicts)
        obj, is_new = _object_of(result), result.outcome == "created"
        if is_new:
            _warn_of_inert(req, given)
        return Reply.of(
            scale.of(req.kind, obj) if part == "scale" else view.single(obj), 201 if is_new else 200
        )

    async def delete(self, req: Request) -> Reply:
        view, asked = req.view, _delete_options(req)
        deletion = _deletion(req, asked, req.route.name)
        request = api.DeleteRequest(options=_options(req, asked.dry_run), deletions=[deletion])
        response = await self._writes.delete(request, req.ctx.authz)
        obj = _only(response)
        if response.results[0].outcome != api.WriteResult.DELETED or isinstance(obj, _RETURNED_ON_DELETE):
            return Reply.of(view.single(obj))
        details = status.about(req.kind, obj.metadata.name) | {"uid": obj.metadata.uid}
        return Reply.of(status.success(200, details=details))

    async def delete_collection(self, req: Request) -> Reply:
        asked, namespace = _delete_options(req), req.route.namespace
        options = _options(req, asked.dry_run)
        options.omit_objects = True
        await req.ctx.authorize(lambda: [Action.on("deletecollection", req.kind, namespace)])
        names = [each.name[1] for each in await self._reads.selected(reading.selection(req))]
        for start in range(0, len(names), BATCH_ITEMS):
            deletions = [_deletion(req, asked, name) for name in names[start : start + BATCH_ITEMS]]
            batch = await self._writes.batch(
                req.ctx.authz,
                options,
                deletions,
                lambda each, _: DeleteCollectionItem(each, self._writes.catalog),
            )
            for result in (await batch.run()).results:
                if (error := Result(result).error) and not isinstance(error, NotFound):
                    raise error
        return Reply.of(status.success(200))

    async def bind(self, req: Request) -> Reply:
        given = req.body.message(rest_pb2.Binding)
        if given.target.kind not in ("", "Node"):
            raise Invalid.at("target.kind", "must be Node")
        _fill_from_path(req, given.metadata)
        meta = given.metadata
        binding = api.PodBinding(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            version=as_version(meta.resource_version),
            node=given.target.name,
            annotations=meta.annotations,
        )
        request = api.BindRequest(options=_options(req), bindings=[binding])
        _only(await self._writes.bind(request, req.ctx.authz))
        # Kubernetes answers with a Status alone. The Python client reads that as a Binding, and raises
        # for want of a target, though the pod is bound.
        return Reply.of(status.success(201, target={"kind": "Node", "name": binding.node}), 201)

    async def evict(self, req: Request) -> Reply:
        given = req.body.message(rest_pb2.Eviction)
        _fill_from_path(req, given.metadata)
        asked = given.delete_options
        pod = _deletion(req, asked, given.metadata.name)
        request = api.EvictRequest(options=_options(req, asked.dry_run), pod=pod)
        _only(await self._writes.evict(request, req.ctx.authz))
        return Reply.of(status.success(201), 201)

    async def _edit(self, req: Request, change: Callable[[Object], Object]) -> Reply:
        verb, part, _, namespace, name = req.route
        view, target = req.view, req.kind.message(metadata={"namespace": namespace, "name": name})
        step = partial(Edit, kind=req.kind, manager=_manager(req), verb=verb, part=part, change=change)
        obj = _object_of(await self._save(req, target, step))
        return Reply.of(scale.of(req.kind, obj) if part == "scale" else view.single(obj))

    async def _save(self, req: Request, obj: Object, step: Callable[[Object, str], Save]) -> Result:
        response = await (await self._writes.batch(req.ctx.authz, _options(req), [obj], step)).run()
        if req.route.subresource != "scale":
            req.warnings += response.results[0].warnings
        return Result(response.results[0])


def _warn_of_inert(req: Request, obj: Object) -> None:
    if inert := rules.inert_fields(obj):
        what = req.kind.plural if inert == ["*"] else ", ".join(inert)
        req.warnings.append(f"Berth stores but does not act on {what}")


def _manager(req: Request) -> str:
    name = req.query.get("fieldManager")
    if name and not (len(name) <= _MAX_MANAGER and name.isprintable()):
        raise Invalid.at("fieldManager", f"must be at most {_MAX_MANAGER} printable characters")
    return (
        name or "".join(filter(str.isprintable, req.user_agent.partition("/")[0]))[:_MAX_MANAGER] or "unknown"
    )


def _object(req: Request, manifest: Any, must_name: bool = False) -> Object:
    validation = req.query.get("fieldValidation") or "Warn"
    if validation not in ("Strict", "Warn", "Ignore"):
        raise Invalid("the parameter fieldValidation must be Strict, Warn or Ignore")
    return _decode(req, manifest, validation, req.warnings, must_name)


def _decode(
    req: Request, manifest: Any, validation: str, warnings: list[str], must_name: bool = False
) -> Object:
    obj = bodies.to_object(manifest, req.kind, validation, warnings)
    _fill_from_path(req, obj.metadata, must_name)
    return obj


def _fill_from_path(req: Request, meta: api.ObjectMeta, must_name: bool = False) -> None:
    """Fill in the namespace and name from the path. The body may leave them out, but not contradict them."""
    route = req.route
    if must_name and not meta.name:
        # Otherwise an empty body would wipe the object, or scale it to 0.
        raise Invalid("the body of a PUT must have the object's metadata.name")
    if not req.kind.namespaced:
        meta.namespace = ""
    for field, wanted in (("namespace", route.namespace), ("name", route.name)):
        if wanted and (given := getattr(meta, field)) not in ("", wanted):
            raise Invalid(
                f'the {field} in the body, "{given[:253]}", is not the one in the path, "{wanted[:253]}"'
            )
        setattr(meta, field, wanted or getattr(meta, field))


def _options(req: Request, in_body: Iterable[str] = ()) -> api.WriteOptions:
    dry_run = {*in_body, *req.query.getall("dryRun", ())}
    if dry_run - {"All"}:
        raise Invalid('dryRun can only be "All"')
    return api.WriteOptions(dry_run=bool(dry_run))


def _delete_options(req: Request) -> rest_pb2.DeleteOptions:
    query = req.query
    asked = rest_pb2.DeleteOptions(
        grace_period_seconds=number(query, "gracePeriodSeconds", 2**63),
        orphan_dependents=is_true(query, "orphanDependents") or None,
        propagation_policy=query.get("propagationPolicy"),
    )
    asked.MergeFrom(req.body.message(rest_pb2.DeleteOptions))
    return asked


def _deletion(req: Request, asked: rest_pb2.DeleteOptions, name: str) -> api.Deletion:
    return api.Deletion(
        kind=req.kind.resource,
        namespace=req.route.namespace,
        name=name,
        uid=asked.preconditions.uid,
        version=as_version(asked.preconditions.resource_version),
        grace_period_seconds=asked.grace_period_seconds if asked.HasField("grace_period_seconds") else None,
        propagation_policy=asked.propagation_policy or "Orphan" * asked.orphan_dependents,
    )


def _only(response: api.WriteResponse) -> Object:
    return _object_of(Result(response.results[0]))


def _object_of(result: Result) -> Object:
    if error := result.error:
        raise error
    return result.object

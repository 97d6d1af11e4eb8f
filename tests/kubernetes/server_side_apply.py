"""Seeded sequences of applies and updates by several managers, sent to Berth and to a real kube-apiserver.

After each step both must agree on the status code, the conflicts, the object, and who owns which field.
"""

import dataclasses
import json
import os
import random

import pytest

from berth_apiserver.merge.field_sets import flat
from tests.kubernetes.cluster import Cluster
from tests.rest import MERGE, Rest
from tests.support import ControlPlane, eventually

APPLY = "application/apply-patch+yaml"
SEEDS, STEPS = int(os.environ.get("APPLY_SEEDS", "20")), 15
_TEXT, _OPEN = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_PAIR = {"type": "object", "properties": {"a": _TEXT, "b": _TEXT}}
_PART = {"type": "object", "required": ["name"], "properties": {"name": _TEXT, "a": _TEXT, "b": _TEXT}}
_SPEC = {
    "size": {"type": "integer", "default": 1},
    "pair": _PAIR,
    "whole": _PAIR | {"x-kubernetes-map-type": "atomic"},
    "notes": {"type": "object", "additionalProperties": _TEXT},
    "args": {"type": "array", "items": _TEXT},
    "tags": {"type": "array", "items": _TEXT, "x-kubernetes-list-type": "set"},
    "parts": {"type": "array", "items": _PART, "x-kubernetes-list-type": "map"}
    | {"x-kubernetes-list-map-keys": ["name"]},
    "free": _OPEN,
}
_SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": _SPEC}}}
DEFINITION = {
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _SCHEMA}}],
    },
}


class Maker(random.Random):
    def word(self):
        return self.choice("xxxy")

    def some(self, **members):
        return {name: value for name, value in members.items() if value and self.random() < 0.55}

    def names(self, choices="abcd"):
        return self.sample(choices, self.randint(1, 3))

    def pairs(self):
        return {name: self.word() for name in self.names()}

    def metadata(self):
        finalizers = [f"example.com/{name}" for name in self.names()]
        return self.some(labels=self.pairs(), annotations=self.pairs(), finalizers=finalizers)

    def config_map(self):
        return self.some(data=self.pairs())

    def container(self, name):
        ports = [
            {"containerPort": 80 + ord(each) % 2} | ({"protocol": "UDP"} if each in "cd" else {})
            for each in self.names()
        ]
        return {"name": name, "image": f"{self.word()}:1"} | self.some(
            args=self.names(),
            env=[{"name": each, "value": self.word()} for each in self.names()],
            ports=ports,
            resources={"limits": {"cpu": self.choice("112")} | self.some(memory="1Gi")},
        )

    def deployment(self):
        pod = {"containers": [*map(self.container, self.names())]} | self.some(
            nodeSelector=self.pairs(),
            tolerations=[{"key": each, "operator": "Exists"} for each in self.names()],
            volumes=[{"name": each, "configMap": {"name": self.word()}} for each in self.names()],
        )
        labels = {"app": "web"}
        template = {"metadata": {"labels": labels | self.pairs()}, "spec": pod}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        return {"spec": spec | self.some(replicas=self.choice((2, 2, 3)), minReadySeconds=5)}

    def widget(self):
        def pair():
            return self.some(a=self.word(), b=self.word())

        spec = self.some(
            size=self.choice((2, 2, 3)),
            pair=pair(),
            whole=pair(),
            notes=self.pairs(),
            args=self.names(),
            tags=self.names(),
            parts=[{"name": each} | pair() for each in self.names()],
            free=self.some(deep=self.pairs(), list=self.names()),
        )
        return {"spec": spec or {"size": 2}}


KINDS = {
    "ConfigMap": ("v1", "/api/v1", Maker.config_map),
    "Deployment": ("apps/v1", "/apis/apps/v1", Maker.deployment),
    "Widget": ("example.com/v1", "/apis/example.com/v1", Maker.widget),
}


@pytest.fixture(scope="module")
def servers():
    with Cluster() as kubernetes, ControlPlane() as plane:
        theirs = dataclasses.replace(kubernetes.plane.connection, gateways=(kubernetes.address,))
        both = Rest(plane.connection), Rest(theirs)
        for rest in both:
            assert (
                rest("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", DEFINITION).code
                == 201
            )
            eventually(lambda rest=rest: rest("GET", "/apis/example.com/v1/widgets").code == 200)
        yield both


def without_empty(value):
    """Go writes an empty struct where Berth writes nothing, and null for a removed last member."""
    if isinstance(value, list):
        return [*map(without_empty, value)]
    if isinstance(value, dict):
        members = {name: without_empty(item) for name, item in value.items()}
        return {name: item for name, item in members.items() if item not in ({}, [], None)}
    return value


def outcome(answer):
    if answer.code == 409:
        causes = answer.body["details"]["causes"]
        return 409, sorted((each["message"].split('"')[1], each["field"]) for each in causes)
    if answer.code >= 400:
        return answer.code
    meta = answer.body["metadata"]
    owners = {
        (each["manager"], each["operation"], each.get("subresource")): sorted(flat(each["fieldsV1"]))
        for each in meta.get("managedFields", ())
    }
    content = {name: answer.body.get(name) for name in ("spec", "data")}
    content |= {name: meta.get(name) for name in ("labels", "annotations", "finalizers")}
    return answer.code, without_empty(content), owners


def steps(maker, kind):
    version, _, make = KINDS[kind]
    for number in range(STEPS):
        manager, choice = maker.choice(("ann", "bob", "cat")), maker.random() if number else 0
        if choice < 0.7:
            manifest = {"apiVersion": version, "kind": kind, "metadata": maker.metadata()} | make(maker)
            yield f"?fieldManager={manager}&force={maker.random() < 0.5}", manifest, APPLY
        elif choice < 0.8 and kind == "Deployment":
            yield f"/scale?fieldManager={manager}", {"spec": {"replicas": maker.randint(1, 3)}}, MERGE
        else:
            labels = {name: maker.choice(("x", "z", None)) for name in maker.names()}
            content = (
                make(maker) if kind != "Deployment" else {"spec": {"minReadySeconds": maker.randint(4, 5)}}
            )
            yield f"?fieldManager={manager}", {"metadata": {"labels": labels}} | content, MERGE


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_both_servers_agree_after_every_step(servers, kind, seed):
    name, history = f"case-{seed}", []
    path = f"{KINDS[kind][1]}/namespaces/default/{kind.lower()}s/{name}"
    for query, body, media_type in steps(Maker(seed), kind):
        if media_type == APPLY:
            body["metadata"]["name"] = name
        # Kubernetes forgets who scaled an object if nobody owned its replicas before. Berth does not.
        if "/scale" in query and "f:replicas" not in json.dumps(servers[1]("GET", path).body):
            continue
        history.append(f"{query} {json.dumps(body)}")
        answers = [rest("PATCH", path + query, body, media_type) for rest in servers]
        if "/scale" in query:
            answers = [rest("GET", path) for rest in servers]
        # It also turns an object that has lost its last member into null, and then refuses that.
        if answers[1].code == 422 and 'Invalid value: "null"' in answers[1].body["message"]:
            assert answers[0].code == 200
            return
        ours, theirs = map(outcome, answers)
        assert ours == theirs, "\n".join([*history, f"ours: {ours}", f"theirs: {theirs}"])

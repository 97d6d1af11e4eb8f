"""The decisions themselves, as pure functions."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import Invalid, api
from berth.conventions import revisions
from berth_apiserver.access import host_power, rbac, users
from berth_apiserver.access.actions import Action
from berth_apiserver.access.node_authorizer import references
from berth_apiserver.access.rbac import Policy, Rule, RuleIndex
from berth_cli.commands.users import binding
from tests.apiserver.access.people import rule
from tests.manifests import message, pod

ALICE = users.named("alice", ["devs"])


@pytest.mark.parametrize(
    ("given_rule", "action", "allowed"),
    [
        (rule("get", "pods"), Action("get", "", "pods", name="a"), True),
        (rule("get", "pods"), Action("list", "", "pods"), False),
        (rule("get", "pods"), Action("get", "", "pods/log"), False),
        (rule("get", "pods"), Action("get", "metrics.k8s.io", "pods"), False),
        (rule("get", "pods/*"), Action("get", "", "pods/log"), False),
        (rule("*", "*", ["*"]), Action("get", "apps", "deployments/scale"), True),
        (rule("get", "*/scale", ["*"]), Action("get", "apps", "deployments/scale"), True),
        (rule("get", "*/scale", ["*"]), Action("get", "apps", "deployments"), False),
        (rule("list", "secrets", names="a"), Action("list", "", "secrets", name="a"), True),
        (rule("list", "secrets", names="a"), Action("list", "", "secrets"), False),
        (rule("get", "secrets", names="*"), Action("get", "", "secrets", name="a"), False),
        (api.PolicyRule(verbs=["*"], non_resource_urls=["*"]), Action("get", "", "pods"), False),
    ],
)
def test_a_rule_matches_as_in_kubernetes(given_rule, action, allowed):
    assert RuleIndex([Rule.of(given_rule)]).allows(action) == allowed


def cluster_role(name, *rules, labels=None, gathers=None):
    role = api.ClusterRole(metadata={"name": name, "labels": labels}, rules=rules)
    if gathers:
        role.aggregation_rule.cluster_role_selectors.add(match_labels=gathers)
    return role


def policy_of(*objects):
    policy = Policy()
    for obj in objects:
        policy.add(obj)
    return policy


def readable(policy, user=ALICE):
    return [each for each in ("a", "b", "") if policy.allows(user, Action("get", "", "pods", each))]


def test_a_binding_reaches_as_far_as_its_namespace():
    reader, bound = cluster_role("reader", rule("get", "pods")), binding("alice", "reader", "a")
    policy = policy_of(reader, bound)
    assert (readable(policy), readable(policy, users.named("bob", []))) == (["a"], [])
    policy.add(binding("alice", "reader", ""))
    assert readable(policy) == ["a", "b", ""]
    policy.remove(reader)
    assert readable(policy) == []


def test_a_role_is_found_only_in_its_bindings_namespace():
    bound = binding("alice", "reader", "a")
    bound.role_ref.kind = "Role"
    elsewhere = api.Role(metadata={"namespace": "b", "name": "reader"}, rules=[rule("get", "pods")])
    assert readable(policy_of(bound, elsewhere, cluster_role("reader", rule("get", "pods")))) == []


@pytest.mark.parametrize(
    ("subject", "user", "matches"),
    [
        ({"kind": "Group", "name": "devs"}, ALICE, True),
        ({"kind": "Group", "name": "alice"}, ALICE, False),
        ({"kind": "User", "name": "devs"}, ALICE, False),
        ({"kind": "Group", "name": "system:authenticated"}, ALICE, True),
        ({"kind": "ServiceAccount", "name": "ci"}, users.named("system:serviceaccount:a:ci", []), True),
        ({"kind": "ServiceAccount", "name": "ci"}, users.named("system:serviceaccount:b:ci", []), False),
        (
            {"kind": "Group", "name": "system:serviceaccounts:b"},
            users.named("system:serviceaccount:b:ci", []),
            True,
        ),
    ],
)
def test_subjects(subject, user, matches):
    bound = api.RoleBinding(
        metadata={"namespace": "a", "name": "b"},
        role_ref={"kind": "ClusterRole", "name": "r"},
        subjects=[subject] * 2,
    )
    policy = policy_of(cluster_role("r", rule("get", "pods")), bound)
    assert bool(readable(policy, user)) == matches
    policy.remove(bound)
    assert not readable(policy, user)


def test_aggregation_follows_chains_and_survives_cycles():
    policy = policy_of(
        cluster_role("top", labels={"in": "mid"}, gathers={"in": "top"}),
        cluster_role("mid", labels={"in": "top"}, gathers={"in": "mid"}),
        binding("alice", "top", "a"),
    )
    assert readable(policy) == []
    policy.add(cluster_role("leaf", rule("get", "pods"), labels={"in": "mid"}))
    assert readable(policy) == ["a"]


def some(*words, least=1):
    return st.frozensets(st.sampled_from(words), min_size=least, max_size=3)


RULES = st.builds(
    Rule,
    some("get", "list", "*"),
    some("", "apps", "*"),
    some("a", "a/x", "*/x", "*"),
    some("m", "n", least=0),
    st.just(frozenset()),
)


@given(RULES, st.lists(RULES, max_size=6))
def test_a_rule_is_held_exactly_if_all_that_it_allows_is(wanted, held):
    # "other" stands for all that only a wildcard allows.
    every = itertools.product(
        ("get", "list", "other"),
        ("", "apps", "other"),
        ("a", "a/x", "other/x", "other"),
        ("",),
        ("m", "n", ""),
    )
    actions = [action for action in itertools.starmap(Action, every) if RuleIndex([wanted]).allows(action)]
    is_held = all(any(RuleIndex([each]).allows(action) for each in held) for action in actions)
    assert (rbac.first_not_held([wanted], held) is None) == is_held


def test_a_vast_rule_is_judged_without_multiplying_it_out():
    words = frozenset(map(str, range(3000)))
    wanted = Rule(words, words, words, words)
    assert rbac.first_not_held([wanted], [wanted]) is None
    assert rbac.first_not_held([wanted], [wanted._replace(verbs=words - {"7"})]).startswith("7 on")


def test_a_role_that_multiplies_out_even_so_is_refused():
    words, every = [str(n) for n in range(100)], frozenset("*")
    held = [
        Rule(*(frozenset([word]) if at == n else every for n in range(3)))
        for at in range(3)
        for word in words
    ]
    with pytest.raises(Invalid, match="at most 200000 ways"):
        rbac.first_not_held([Rule(*[frozenset(words)] * 3)], held)


def test_every_role_allows_but_only_the_first_are_listed():
    policy = policy_of(cluster_role("reader", rule("get", "pods")), binding("alice", "reader", "a"))
    for name in "xyz":
        rules = [rule("get", "secrets", names=f"{name}{n}") for n in range(1000)]
        bound = binding("alice", name, "a")
        bound.role_ref.kind = "Role"
        policy.add(api.Role(metadata={"namespace": "a", "name": name}, rules=rules))
        policy.add(bound)
    assert policy.allows(ALICE, Action("get", "", "secrets", "a", "z999"))
    listed = [*policy.rules(ALICE, "a")]
    assert (listed[0].resources, len(listed)) == ({"pods"}, 1 + rbac.MAX_ROLE_RULES)


def test_a_role_stays_bound_until_its_last_binding_goes():
    first, second = binding("alice", "reader", "a"), binding("alice", "reader", "a")
    second.metadata.name = "second"
    policy = policy_of(cluster_role("reader", rule("get", "pods")), first, second)
    policy.remove(first)
    assert readable(policy) == ["a"]
    policy.remove(second)
    assert readable(policy) == []


@pytest.mark.parametrize(("wanted", "is_held"), [("/metrics/a", True), ("/metrics/*", True), ("/*", False)])
def test_paths_are_held_by_prefix(wanted, is_held):
    get = frozenset(["get"])
    held = [Rule(get, urls=frozenset(["/metrics/*"]))]
    assert (rbac.first_not_held([Rule(get, urls=frozenset([wanted]))], held) is None) == is_held


def container(field="containers", **more):
    return {field: [{"name": "c", "image": "i", **more}]}


@pytest.mark.parametrize(
    ("spec", "powers"),
    [
        ({}, []),
        ({"runtimeClassName": "process"}, ["process"]),
        ({"runtimeClassName": "gvisor"}, []),
        *(({field: True}, ["hostNamespaces"]) for field in ("hostNetwork", "hostPID", "hostIPC")),
        ({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}, ["hostPath"]),
        ({"volumes": [{"name": "v", "emptyDir": {}}]}, []),
        *(
            (container(field, securityContext={"privileged": True}), ["privileged"])
            for field in ("containers", "initContainers", "ephemeralContainers")
        ),
        (container(securityContext={"privileged": False, "capabilities": {"add": ["cap_chown"]}}), []),
        (container(securityContext={"capabilities": {"add": ["sys_admin"]}}), ["privileged"]),
        (container(securityContext={"capabilities": {"add": ["ALL"]}}), ["privileged"]),
        (container(securityContext={"procMount": "Unmasked"}), ["privileged"]),
        ({"securityContext": {"appArmorProfile": {"type": "Unconfined"}}}, ["privileged"]),
        (container(startupProbe={"tcpSocket": {"host": "localhost", "port": 1}}), ["hostNamespaces"]),
        (container(lifecycle={"preStop": {"httpGet": {"host": "localhost", "port": 1}}}), ["hostNamespaces"]),
        (container(readinessProbe={"httpGet": {"port": 1}}), []),
    ],
)
def test_a_host_power_is_found_in_a_pod_and_in_every_owner(spec, powers):
    made = message(pod("p", "a", **spec))
    template = api.PodTemplateSpec(spec=made.spec)
    owners = (api.Deployment, api.ReplicaSet, api.StatefulSet, api.DaemonSet, api.Job)
    revision = api.ControllerRevision(data=revisions.as_data(template))
    for obj in (made, revision, *(owner(spec={"template": template}) for owner in owners)):
        assert [*host_power.asked_by_write(obj, None)] == powers
        assert not host_power.asked_by_write(obj, obj)


def test_a_pod_refers_to_all_that_its_node_must_read():
    named = {"name": "x"}
    spec = container(
        "initContainers",
        envFrom=[{"secretRef": {"name": "s1"}}, {"configMapRef": {"name": "c1"}}],
        env=[
            named | {"valueFrom": {"secretKeyRef": {"name": "s2", "key": "k"}}},
            named | {"valueFrom": {"configMapKeyRef": {"name": "c2", "key": "k"}}},
        ],
    )
    sources = [{"secret": {"name": "s4"}}, {"configMap": {"name": "c4"}}]
    spec["imagePullSecrets"] = [{"name": "s5"}]
    spec["volumes"] = [
        named | {"secret": {"secretName": "s3"}},
        named | {"configMap": {"name": "c3"}},
        named | {"projected": {"sources": sources}},
        named | {"persistentVolumeClaim": {"claimName": "data"}},
        named | {"ephemeral": {}},
    ]
    assert references(message(pod("p", "a", **spec))) == {
        *(("secrets", f"s{n}") for n in range(1, 6)),
        *(("configmaps", f"c{n}") for n in range(1, 5)),
        *(("persistentvolumeclaims", name) for name in ("data", "p-x")),
    }

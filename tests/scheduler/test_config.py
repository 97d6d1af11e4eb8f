import base64
import json

import pytest

from berth import api
from berth_deploy import credentials, ports
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Settings
from berth_scheduler import config
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.framework.profile import Extender
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.builders import bound, framework_of, node, pod, reasons, scheduler_of, shape_of
from tests.scheduler.configs import HEADER, load, refusal

GPU = "example.com/gpu"


def profile(folder, text):
    return load(folder, f"profiles: [{{{text}}}]")[0]


def with_args(folder, plugin, args):
    return profile(folder, f"pluginConfig: [{{name: {plugin}, args: {args}}}]")


def filters(found):
    return [type(part).__name__ for part in found.filters]


def weights(found):
    return {part.name: weight for part, weight in found.weights.items()}


def scores(found, plugin, placed, *cluster):
    framework = framework_of(scheduler_of(*cluster, profile=found))
    rows = framework.nodes.by_name()
    rows.sort()
    return list(framework.scores(shape_of(placed), rows).get(plugin, ()))


SHIPPED = ["load-aware", "gpu", "edge", "multi-cloud"]


def test_without_a_file_the_shipped_profiles_are_served():
    assert [each.scheduler_name for each in config.load(None)] == ["default-scheduler", "classic", *SHIPPED]


def test_settings_that_mean_nothing_here_leave_the_default_profile(tmp_path):
    found, classic, *_ = load(
        tmp_path,
        """
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
parallelism: 32
percentageOfNodesToScore: 50
extenders:
profiles:
- plugins:
    preFilter: {enabled: [name: NodePorts, name: DynamicResources]}
    preScore: {enabled: [name: InterPodAffinity], disabled: [name: SelectorSpread]}
    preBind: {enabled: [name: VolumeBinding]}
    bind: {enabled: [name: DefaultBinder]}
  pluginConfig:
  - {name: DefaultPreemption, args: {kind: DefaultPreemptionArgs, minCandidateNodesAbsolute: 5}}
  - {name: DynamicResources, args: {filterTimeout: 10s}}
""",
    )
    assert found.filters == list(DEFAULT_PROFILE.filters)
    assert found.weights == DEFAULT_PROFILE.weights
    assert found.pre_enqueue == list(DEFAULT_PROFILE.pre_enqueue)
    assert found.post_filters == list(DEFAULT_PROFILE.post_filters)
    assert (classic.scheduler_name, classic.queue_sort) == ("classic", found.queue_sort)


@pytest.mark.parametrize(
    ("names", "served"), [(["b", "a"], ["b", "a", "classic"]), (["classic", "a"], ["classic", "a"])]
)
def test_classic_is_served_unless_the_file_takes_its_name(tmp_path, names, served):
    found = load(tmp_path, {"profiles": [{"schedulerName": name} for name in names]})
    assert [each.scheduler_name for each in found] == served + SHIPPED
    assert found[0].weights == DEFAULT_PROFILE.weights


@pytest.mark.parametrize(
    ("plugins", "weight"),
    [
        ("", 3),
        ("multiPoint: {enabled: [{name: T, weight: 7}]}", 7),
        ("multiPoint: {enabled: [name: T]}", 1),
        ("score: {enabled: [name: T]}", 1),
        ("multiPoint: {enabled: [{name: T, weight: 7}]}, score: {enabled: [{name: T, weight: 5}]}", 5),
        ("multiPoint: {disabled: [name: T]}", None),
        ("multiPoint: {disabled: [name: T]}, score: {enabled: [{name: T, weight: 4}]}", 4),
        ("score: {disabled: [name: '*']}", None),
        ("score: {disabled: [name: '*'], enabled: [{name: T, weight: 2}]}", 2),
        ("filter: {disabled: [name: T]}", 3),
    ],
)
def test_weights(tmp_path, plugins, weight):
    text = plugins.replace("name: T", "name: TaintToleration")
    assert weights(profile(tmp_path, f"plugins: {{{text}}}")).get("TaintToleration") == weight


@pytest.mark.parametrize(
    ("plugins", "first", "last"),
    [
        ("filter: {enabled: [name: NodePorts]}", "HostPorts", "PodAffinity"),
        ("filter: {enabled: [name: NodePorts], disabled: [name: NodePorts]}", "Unschedulable", "HostPorts"),
        ("multiPoint: {enabled: [name: NodePorts]}", "Unschedulable", "PodAffinity"),
        (
            "multiPoint: {enabled: [name: NodePorts], disabled: [name: NodePorts]}",
            "Unschedulable",
            "HostPorts",
        ),
        (
            "filter: {enabled: [name: VolumeZone, name: NodeName, name: NodePorts], disabled: [name: '*']}",
            "VolumeZone",
            "HostPorts",
        ),
    ],
)
def test_order(tmp_path, plugins, first, last):
    found = filters(profile(tmp_path, f"plugins: {{{plugins}}}"))
    assert (found[0], found[1], found[-1]) == ("NamedNodes", first, last)


def test_a_profile_from_nothing(tmp_path):
    enabled = "[name: PrioritySort, name: DefaultBinder, name: NodeResourcesFit]"
    found = profile(tmp_path, f"plugins: {{multiPoint: {{disabled: [name: '*'], enabled: {enabled}}}}}")
    assert (filters(found), weights(found), found.post_filters) == (
        ["ResourcesFit", "DevicesFit"],
        {"NodeResourcesFit": 1},
        [],
    )


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("type: LeastAllocated", 75),
        ("type: MostAllocated", 25),
        (
            "type: RequestedToCapacityRatio, "
            "requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 50, score: 10}]}",
            50,
        ),
    ],
)
def test_scoring_strategies(tmp_path, strategy, expected):
    found = with_args(
        tmp_path, "NodeResourcesFit", f"{{scoringStrategy: {{resources: [name: cpu], {strategy}}}}}"
    )
    assert scores(found, "NodeResourcesFit", pod(cpu=1), node("a")) == [expected]


@pytest.mark.parametrize("args", [f"{{ignoredResources: [{GPU}]}}", "{ignoredResourceGroups: [example.com]}"])
def test_ignored_resources(tmp_path, args):
    scheduler = scheduler_of(node("a"), profile=with_args(tmp_path, "NodeResourcesFit", args))
    asking = pod(extended={GPU: 1, "other.org/fpga": 1})
    assert reasons(scheduler, asking) == {"a": {"Insufficient other.org/fpga"}}


def test_balanced_resources(tmp_path):
    found = with_args(tmp_path, "NodeResourcesBalancedAllocation", f"{{resources: [name: cpu, name: {GPU}]}}")
    asking, offering = pod(cpu=2, extended={GPU: 1}), node("a", extended={GPU: 2})
    assert scores(found, "NodeResourcesBalancedAllocation", asking, offering) == [100]


def test_added_affinity(tmp_path):
    terms = "{nodeSelectorTerms: [matchExpressions: [{key: ssd, operator: Exists}]]}"
    args = f"{{addedAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {terms}}}}}"
    found = with_args(tmp_path, "NodeAffinity", args)
    assert [*reasons(scheduler_of(node("a"), node("b", labels={"ssd": ""}), profile=found), pod())] == ["a"]


@pytest.mark.parametrize(("weight", "drawn"), [(0, False), (5, True)])
def test_hard_pod_affinity_weight(tmp_path, weight, drawn):
    term = {"label_selector": {"match_labels": {"app": "x"}}, "topology_key": "host"}
    affinity = {"pod_affinity": {"required_during_scheduling_ignored_during_execution": [term]}}
    cluster = [node(name, labels={"host": name}) for name in "ab"] + [bound(pod("q", affinity=affinity), "a")]
    found = with_args(tmp_path, "InterPodAffinity", f"{{hardPodAffinityWeight: {weight}}}")
    assert any(scores(found, "InterPodAffinity", pod(labels={"app": "x"}), *cluster)) == drawn


def test_default_constraints(tmp_path):
    listed = "[{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]"
    found = with_args(
        tmp_path, "PodTopologySpread", f"{{defaultingType: List, defaultConstraints: {listed}}}"
    )
    service = api.Service(metadata={"name": "s", "namespace": "default"}, spec={"selector": {"app": "x"}})
    cluster = [node(name, labels={"rack": name}) for name in "ab"]
    scheduler = scheduler_of(*cluster, service, bound(pod("q", labels={"app": "x"}), "a"), profile=found)
    assert [*reasons(scheduler, pod(labels={"app": "x"}))] == ["a"]


def test_extenders_serve_every_profile(tmp_path):
    found = load(
        tmp_path,
        f"""
extenders:
- {{urlPrefix: "http://127.0.0.1:1/a", filterVerb: filter, ignorable: true}}
- urlPrefix: http://127.0.0.1:1/b
  prioritizeVerb: rank
  weight: 4
  httpTimeout: 1m1.5s
  nodeCacheCapable: true
  managedResources: [{{name: {GPU}, ignoredByScheduler: true}}]
""",
    )
    for each in found:
        assert each.extenders == (
            Extender("http://127.0.0.1:1/b", "", "rank", 4, 61.5, True, False, (GPU,)),
            Extender("http://127.0.0.1:1/a", "filter", ignorable=True),
        )
    assert reasons(scheduler_of(node("a"), profile=found[0]), pod(extended={GPU: 1})) == {}


def test_an_extenders_certificates_are_found_beside_the_file(tmp_path):
    home, settings = Home(tmp_path), Settings(ClusterSpec(), ports.choose(ClusterSpec(), {}))
    home.save(settings)
    credentials.provide(home, settings)
    ca = (home.pki / "ca.crt").read_bytes()
    for given in ({"caFile": "pki/ca.crt"}, {"caData": base64.b64encode(ca).decode()}):
        tls = given | {"certFile": "pki/admin.crt", "keyFile": "pki/admin.key"}
        [found] = load(tmp_path, {"extenders": [{"urlPrefix": "https://localhost", "tlsConfig": tls}]})[
            0
        ].extenders
        assert (found.ca, found.key_file) == (ca, str(home.pki / "admin.key"))


def test_a_policy_is_the_default_profile(tmp_path):
    path = tmp_path / "policy.json"
    extender = {"urlPrefix": "http://127.0.0.1:1", "enableHttps": False, "httpTimeout": 2_000_000_000}
    policy = {"kind": "Policy", "apiVersion": "v1", "predicates": [{"name": "PodFitsHostPorts"}]}
    priorities = [{"name": "MostRequestedPriority", "weight": 2}]
    path.write_text(json.dumps(policy | {"priorities": priorities, "extenders": [extender]}))
    found, classic, *_ = config.load(path)
    assert (found.scheduler_name, classic.scheduler_name) == ("default-scheduler", "classic")
    assert weights(found) == {"MostRequestedPriority": 2, "PlannedMoves": 1000}
    assert found.extenders[0].timeout_seconds == pytest.approx(2)

    path.write_text("kind: Policy\napiVersion: v1\npredicates:\n- name: Nonsense\n")
    assert refusal(config.load, path).startswith(f"{path}:4: predicates[0].name: ")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_fault_is_named_by_file_line_and_entry(tmp_path, encoding):
    path = tmp_path / "config.yaml"
    body = "profiles:\n- plugins:\n   score:\n    enabled:\n    - name: NodeAffinity\n    - name: ImageLocal"
    path.write_text(HEADER + body, encoding, newline="\r\n")
    assert refusal(config.load, path) == (
        f"{path}:8: profiles[0].plugins.score.enabled[1].name: "
        'unknown plugin "ImageLocal" (did you mean "ImageLocality"?)'
    )


def plugins(text):
    return f"profiles: [plugins: {{{text}}}]"


def args(plugin, text):
    return f"profiles: [pluginConfig: [{{name: {plugin}, args: {{{text}}}}}]]"


def extender(text):
    return f"extenders: [{{urlPrefix: 'http://127.0.0.1:1', {text}}}]"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("profile: []", 'profile: unknown field (did you mean "profiles"?)'),
        ("profiles: {}", "profiles: must be a list, not a mapping"),
        ("profiles: [a]", "profiles[0]: must be a mapping, not a string"),
        ("profiles: [schedulerName: a, schedulerName: a]", 'profiles[1].schedulerName: duplicate "a"'),
        ("profiles: [schedulerName: a, {}]", "profiles[1].schedulerName: is required"),
        ("---\nkind: Pod", "found a second object"),
        (plugins("multipoint: {}"), 'plugins.multipoint: unknown field (did you mean "multiPoint"?)'),
        (plugins("score: {enabled: [name: NodePorts]}"), "enabled[0].name: NodePorts does not act at score"),
        (plugins("preScore: {enabled: [name: NodePorts]}"), "NodePorts does not act at preScore"),
        (plugins("score: {disabled: [name: nodeaffinity]}"), 'did you mean "NodeAffinity"'),
        (plugins("score: {enabled: [{name: NodeAffinity, weight: -1}]}"), "weight: must be from 0 to"),
        (plugins("score: {enabled: [{name: NodeAffinity, weight: true}]}"), "weight: must be an integer"),
        (plugins("score: {enabled: [weight: 1]}"), "enabled[0].name: is required"),
        (plugins("filter: {enabled: [name: NodeName, name: NodeName]}"), "enabled[1].name: duplicate"),
        (plugins("queueSort: {disabled: [name: '*']}"), "plugins.queueSort: a profile needs exactly one"),
        (plugins("bind: {disabled: [name: '*']}"), "plugins.bind: a profile needs a bind plugin"),
        (args("NodeResourceFit", ""), "pluginConfig[0].name: unknown plugin"),
        (args("NodePorts", "a: 1"), "args.a: unknown field"),
        (args("NodeResourcesFit", "kind: NodeAffinityArgs"), "args.kind: must be NodeResourcesFitArgs"),
        (args("NodeResourcesFit", "scoringStrategy: {type: MostAlocated}"), 'did you mean "MostAllocated"'),
        (
            args("NodeResourcesFit", "scoringStrategy: {type: RequestedToCapacityRatio}"),
            "Ratio: must be given",
        ),
        (args("NodeResourcesFit", "ignoredResourceGroups: [a/b]"), "args.ignoredResourceGroups[0]: must be"),
        (args("InterPodAffinity", "hardPodAffinityWeight: 101"), "must be from 0 to 100"),
        (
            args("PodTopologySpread", "defaultConstraints: [labelSelector: {}]"),
            "labelSelector: must be left out",
        ),
        ("extenders: [urlPrefix: localhost]", "extenders[0].urlPrefix: must be a URL"),
        (extender("bindVerb: bind"), "extenders[0].bindVerb: is not supported"),
        (extender("preemptVerb: preempt"), "extenders[0].preemptVerb: is not supported"),
        (extender("prioritizeVerb: rank"), "extenders[0].weight: must be at least 1"),
        (extender("httpTimeout: 5"), "httpTimeout: must be a duration"),
        (extender("managedResources: [name: cpu]"), "name: must be an extended resource"),
        (extender("tlsConfig: {caFile: nope}"), "extenders[0].tlsConfig.caFile: cannot read"),
        (extender("tlsConfig: {caFile: config.yaml}"), "tlsConfig.caFile: cannot be loaded as PEM"),
        (extender("tlsConfig: {certFile: a, keyFile: b}"), "tlsConfig.certFile: cannot be loaded as PEM"),
    ],
)
def test_refusals(tmp_path, body, complaint):
    found = refusal(load, tmp_path, body)
    assert found.startswith(f"{tmp_path}/config.yaml:") and complaint in found


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "found nothing"),
        ("kind: Pod", 'kind: unknown value "Pod"'),
        ("profiles: []", "kind: is required"),
        (HEADER.replace("v1", "v1beta3"), "apiVersion: must be kubescheduler.config.k8s.io/v1"),
        (json.dumps(json.loads(ConfigFiles().saved()) | {"format": 2}), "written by a newer Berth"),
        (ConfigFiles().saved().decode()[:-1], "is damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, text, complaint):
    (tmp_path / "file").write_text(text)
    assert complaint in refusal(config.load, tmp_path / "file")

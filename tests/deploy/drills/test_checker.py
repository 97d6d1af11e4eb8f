"""The checker, fed with histories that keep and break each promise."""

import pytest

from berth import api
from berth.conventions import gangs
from berth.machinery import kinds, objects
from berth_apiserver.store import layout
from berth_deploy.drills import borrowing, checker, client_checks, convergence, manifests
from berth_deploy.drills.checker import SERIAL, Checker, PodChange
from berth_deploy.drills.client_checks import WatchSegment, WriteResult
from berth_deploy.drills.history import Invariant, Write
from tests.manifests import message, plain, workload


class History:
    """Two leaders and two nodes, with room for four large pods each."""

    def __init__(self):
        self.checker = Checker()
        self.state = self.checker.state
        for role in ("scheduler", "controller"):
            self.elect(role)
        for name in "ab":
            node = message(plain("Node", name, status={"allocatable": {"cpu": "32", "pods": "110"}}))
            node.metadata.labels.update({"kubernetes.io/hostname": name, **manifests.POOL})
            self.put(node)
            self.put(api.Lease(metadata=api.ObjectMeta(namespace="kube-node-lease", name=name)))

    def commit(self, *writes):
        self.checker.take(self.state.revision + 1, writes)

    def write(self, obj, term=0, gone=False):
        meta = obj.metadata
        meta.uid = meta.uid or f"uid-{self.state.revision}-{meta.name}"
        return Write(kinds.of(obj), (meta.namespace, meta.name), None if gone else objects.copy(obj), term)

    def put(self, obj, term=0):
        self.commit(self.write(obj, term))
        return obj

    def delete(self, obj):
        self.commit(self.write(obj, gone=True))

    def elect(self, role):
        if held := self.state.objects[api.Lease].get(("kube-system", role)):
            self.delete(held)
        self.put(api.Lease(metadata=api.ObjectMeta(namespace="kube-system", name=role)))
        return layout.version(0, self.state.revision, 0)

    def pod(self, template=manifests.SMALL, owner=None, term=None):
        pod = objects.copy(template)
        pod.metadata.namespace, pod.metadata.name = "default", f"pod-{self.state.revision}"
        if owner:
            pod.metadata.owner_references.add(kind="ReplicaSet", uid=owner.metadata.uid, controller=True)
        return self.put(pod, self.state.term("controller") if owner and term is None else term or 0)

    def bind(self, pod, node, term=None):
        pod.spec.node_name, pod.status.phase = node, "Running"
        return self.put(pod, self.state.term("scheduler") if term is None else term)

    def replicaset(self, replicas):
        return self.scale(message(workload("ReplicaSet", "web")), replicas)

    def scale(self, replicaset, replicas):
        replicaset.spec.replicas = replicas
        replicaset.metadata.generation += 1
        return self.put(replicaset)

    @property
    def broken(self):
        return [violation.promise for violation in self.checker.violations]

    @property
    def unsettled(self):
        return [*convergence.unsettled(self.state, "ab")]


@pytest.fixture
def history():
    return History()


def test_a_gap_in_the_revisions(history):
    history.checker.take(history.state.revision + 2, [])
    assert history.broken == [Invariant.WHOLE_HISTORY]


@pytest.mark.parametrize("node", ["b", ""])
def test_a_pod_that_is_bound_again_or_unbound(history, node):
    history.bind(history.bind(history.pod(), "a"), node)
    assert history.broken == [Invariant.BOUND_ONCE]


@pytest.mark.parametrize(
    ("first_pod", "broken"),
    [
        ("runs", [Invariant.NO_OVERBOOKING]),
        ("terminates", [Invariant.NO_OVERBOOKING]),
        ("fails", []),
        ("goes", []),
    ],
)
def test_a_fifth_large_pod_on_a_node(history, first_pod, broken):
    first, *_ = [history.bind(history.pod(manifests.LARGE), "a") for _ in range(4)]
    if first_pod == "terminates":
        first.metadata.deletion_timestamp.seconds = 1
    if first_pod == "fails":
        first.status.phase = "Failed"
    (history.delete if first_pod == "goes" else history.put)(first)
    history.bind(history.pod(manifests.LARGE), "a")
    assert history.broken == broken


def test_a_bind_to_a_node_that_does_not_exist(history):
    history.bind(history.pod(), "c")
    assert history.broken == [Invariant.NO_OVERBOOKING]


@pytest.mark.parametrize("repelling_first", [True, False])
@pytest.mark.parametrize(("node", "broken"), [("a", [Invariant.ANTI_AFFINITY]), ("b", [])])
def test_anti_affinity_in_both_directions(history, repelling_first, node, broken):
    shunned = objects.copy(manifests.APART)
    shunned.spec.ClearField("affinity")
    first, second = (manifests.APART, shunned) if repelling_first else (shunned, manifests.APART)
    history.bind(history.pod(first), "a")
    history.bind(history.pod(second), node)
    assert history.broken == broken


def queued(history, queue, pods, gang=None):
    """Binds one pod that is as large as this many of the queue drill's."""
    if not history.state.objects[api.ClusterQueue]:
        for each in borrowing.queues():
            history.put(message(each))
    pod = message(
        plain("Pod", f"pod-{history.state.revision}", queue, spec=manifests.pod_spec(f"{10 * pods}m"))
    )
    pod.metadata.labels.update({"app": gang, gangs.LABEL: gang} if gang else {})
    return history.put(pod) if gang else history.bind(history.put(pod), "a")


def preempt(history, pod):
    objects.set_condition(pod, "DisruptionTarget", "True", 1)
    history.put(pod)
    pod.metadata.deletion_timestamp.seconds = 1
    history.put(pod)


@pytest.mark.parametrize(
    ("used", "last"),
    [
        pytest.param({"gangs": 50}, "gangs", id="the borrowing limit"),
        pytest.param({"singles": 370}, "singles", id="the lending limit"),
        pytest.param({"singles": 370, "lender": 50}, "lender", id="all of the cohort's quota"),
    ],
)
def test_a_pod_past_a_queues_limit(history, used, last):
    for queue, pods in used.items():
        queued(history, queue, pods)
    assert not history.broken
    queued(history, last, 1)
    assert history.broken == [Invariant.QUOTA]


def test_a_victim_keeps_its_quota_until_it_has_gone(history):
    preempt(history, victim := queued(history, "gangs", 50))
    extra = queued(history, "gangs", 1)
    history.delete(victim)
    history.delete(extra)
    queued(history, "gangs", 50)
    assert history.broken == [Invariant.QUOTA]


def test_only_a_borrower_may_lose_pods(history):
    own, borrowed, deleted = (queued(history, "singles", pods) for pods in (99, 2, 1))
    preempt(history, borrowed)
    history.delete(deleted)
    assert not history.broken
    preempt(history, own)
    assert history.broken == [Invariant.RECLAIMS] and history.checker.victims == 2


def test_the_rest_of_a_gang_follows_its_first_victim(history):
    queued(history, "gangs", 16)
    pods = [queued(history, "gangs", 1, gang="team-0") for _ in range(5)]
    for pod in pods:
        pod.spec.node_name = "a"
    history.commit(*(history.write(pod, history.state.term("scheduler")) for pod in pods))
    for pod in pods:
        preempt(history, pod)
    assert not history.broken and history.checker.victims == 5


@pytest.mark.parametrize("claimed", ["the last term", "no term", "the controller's term"])
def test_a_bind_outside_the_schedulers_term(history, claimed):
    terms = {"the last term": history.state.term("scheduler"), "no term": 0}
    history.elect("scheduler")
    history.bind(history.pod(), "a")
    assert not history.broken
    history.bind(history.pod(), "a", terms.get(claimed, history.state.term("controller")))
    assert history.broken == [Invariant.FENCED]


def test_a_deposed_controllers_create_and_status_write(history):
    replicaset, deposed = history.replicaset(5), history.state.term("controller")
    history.elect("controller")
    history.pod(owner=replicaset, term=deposed)
    history.put(replicaset, deposed)
    assert history.broken == [Invariant.FENCED] * 2


def test_a_replicaset_may_act_on_its_old_size_until_it_has_seen_the_new(history):
    replicaset = history.replicaset(2)
    history.scale(replicaset, 1)
    pods = [history.pod(owner=replicaset) for _ in range(2)]
    assert not history.broken
    replicaset.status.observed_generation = replicaset.metadata.generation
    history.put(replicaset)
    history.delete(pods[0])
    history.pod(owner=replicaset)
    assert history.broken == [Invariant.NO_SURPLUS]


def test_a_deleted_pod_that_a_late_create_brings_back(history):
    pod = history.pod()
    history.delete(pod)
    history.put(pod)
    assert history.broken == [Invariant.NO_DOUBLED_WRITE]


@pytest.mark.parametrize(
    ("stored", "answer", "broken"),
    [
        ("12", "at the end", []),
        ("211", "at the end", []),
        ("2", "refused", []),
        ("2", "at the end", [Invariant.NO_LOST_WRITE]),
        ("21", "too early", [Invariant.NO_LOST_WRITE]),
        ("121", "at the end", [Invariant.NO_DOUBLED_WRITE]),
        ("1", "refused", [Invariant.NO_DOUBLED_WRITE]),
    ],
)
def test_the_answer_to_a_write(history, stored, answer, broken):
    counter = objects.copy(manifests.COUNTER)
    for serial in stored:
        counter.metadata.annotations[SERIAL] = serial
        history.put(counter)
    counter.metadata.annotations[SERIAL] = "1"
    revision = {"at the end": history.state.revision, "too early": history.state.revision - 1}.get(answer)
    found = client_checks.check_results(
        [WriteResult(checker.saved(counter), revision)], history.checker.effects
    )
    assert [violation.promise for violation in found] == broken


def test_an_acknowledged_delete_that_never_happened(history):
    kept, gone = history.pod(), history.pod()
    history.delete(gone)
    results = [WriteResult(checker.deleted(pod.metadata.uid), history.state.revision) for pod in (kept, gone)]
    (violation,) = client_checks.check_results(results, history.checker.effects)
    assert violation.promise == Invariant.NO_LOST_WRITE and kept.metadata.uid in violation.detail


A, B, A2, A3 = CHANGES = [
    PodChange(2, "ADDED", "a"),
    PodChange(3, "ADDED", "b"),
    PodChange(3, "MODIFIED", "a"),
    PodChange(5, "DELETED", "a"),
]


@pytest.mark.parametrize(
    ("segments", "says"),
    [
        ([WatchSegment(1, {}, CHANGES, 6)], None),
        ([WatchSegment(1, {}, [A, B], 3), WatchSegment(5, {"b": 3})], None),
        ([WatchSegment(1, {}, [A, A2, A3], 6)], "where the history has"),
        ([WatchSegment(1, {}, [A, B, B, A2, A3], 6)], "where the history has"),
        ([WatchSegment(1, {}, [A, A2, B, A3], 6)], "where the history has"),
        ([WatchSegment(1, {}, [A, B, A2], 6)], "saw nothing"),
        ([WatchSegment(1, {}, [*CHANGES, A3], 6)], "history has nothing"),
        ([WatchSegment(1, {}, [A], 2), WatchSegment(5, {"a": 3, "b": 3})], "not those of revision 5"),
        ([WatchSegment(1, {}, CHANGES, 5), WatchSegment(2, {"a": 2})], "went back"),
    ],
)
def test_what_a_watcher_saw(segments, says):
    found = [*client_checks.check_watcher("it", segments, CHANGES)]
    assert [says in violation.detail for violation in found] == ([True] if says else [])


def test_only_a_pod_that_fits_nowhere_may_stay_pending(history):
    history.bind(history.pod(manifests.APART), "a")
    pod = history.pod(manifests.APART)
    assert history.unsettled == [f"pod {pod.metadata.name} is pending, though it fits on b"]
    history.bind(pod, "b")
    history.pod(manifests.APART)
    assert not history.unsettled


def test_what_else_is_unsettled(history):
    history.replicaset(1)
    history.put(message(workload("Deployment", "shop", replicas=2)))
    for name in (("kube-system", "scheduler"), ("kube-node-lease", "b")):
        history.delete(history.state.objects[api.Lease][name])
    stuck, leaving = (history.bind(history.pod(), "a") for _ in range(2))
    stuck.status.phase, leaving.metadata.deletion_timestamp.seconds = "Pending", 1
    history.commit(history.write(stuck), history.write(leaving))
    assert history.unsettled == [
        "no scheduler leads",
        "node b is not live",
        "ReplicaSet web has 0 pods, not 1",
        "Deployment shop asks for 0 pods, not 2",
        f"pod {stuck.metadata.name} is Pending on a",
        f"pod {leaving.metadata.name} is still terminating",
    ]

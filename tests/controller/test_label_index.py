from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.conventions import placement
from berth.machinery import selectors
from berth.machinery.selectors import Requirement
from berth_controller.label_index import LabelIndex
from berth_controller.reconcilers.workloads import daemon_nodes
from berth_controller.state import State

KEYS, VALUES = st.sampled_from("abc"), st.sampled_from(["", "x", "1", "02", "-3", str(2**63)])
OPERATORS = st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
LABELS = st.dictionaries(KEYS, VALUES)
SELECTORS = st.lists(
    st.builds(Requirement, KEYS, OPERATORS, st.lists(VALUES, max_size=2).map(tuple)), max_size=2
)
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
TAINTS = st.builds(api.Taint, key=KEYS, value=st.sampled_from(["", "x"]), effect=st.sampled_from(EFFECTS))
TOLERATIONS = st.builds(
    api.Toleration,
    key=st.sampled_from(["", "a", "b"]),
    operator=st.sampled_from(["", "Equal", "Exists"]),
    value=st.sampled_from(["", "x"]),
    effect=st.sampled_from(["", *EFFECTS]),
)


@given(st.lists(LABELS, max_size=5), SELECTORS)
def test_it_picks_what_matching_each_object_would(labels, selector):
    assert [*LabelIndex(labels).matching(selector)] == [selectors.matches(selector, each) for each in labels]


@given(
    st.lists(st.tuples(LABELS, st.lists(TAINTS, max_size=2)), max_size=4),
    st.lists(st.tuples(SELECTORS, st.sampled_from([None, "In", "NotIn"])), max_size=3),
    st.dictionaries(KEYS, VALUES, max_size=1),
    st.lists(TOLERATIONS, max_size=3),
)
def test_a_daemonset_wants_the_nodes_that_admit_its_pod(described, terms, node_selector, tolerations):
    nodes = [
        api.Node(metadata={"name": str(at), "uid": str(at), "labels": labels}, spec={"taints": taints})
        for at, (labels, taints) in enumerate(described)
    ]
    spec = api.PodSpec(node_selector=node_selector, tolerations=tolerations)
    for selector, by_name in terms:
        spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms.add(
            match_expressions=[each._asdict() for each in selector],
            match_fields=[{"key": "metadata.name", "operator": by_name, "values": ["1"]}] if by_name else [],
        )
    assert daemon_nodes.eligible_nodes(spec, State(nodes)).wanted == {
        node.metadata.name
        for node in nodes
        if placement.matches_node(spec, node.metadata.name, node.metadata.labels)
        and all(
            each.effect == "PreferNoSchedule" or placement.tolerates(tolerations, each)
            for each in node.spec.taints
        )
    }

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import Invalid, manifests

CLEAN = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: café
data:
  script: |
    one
    two
"""
EXPECTED = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "café"},
    "data": {"script": "one\ntwo\n"},
}
KYAML = """---
{
  apiVersion: "v1",
  kind: "ConfigMap",  # A comment.
  metadata: {name: "café",},
  data: {script: "one\\ntwo\\n",},
}
"""


def read(data):
    documents = manifests.parse(data.encode() if isinstance(data, str) else data, "f.yaml")
    return [document.manifest for document in documents]


def refusal(data):
    with pytest.raises(Invalid) as caught:
        read(data)
    return str(caught.value)


@pytest.mark.parametrize("text", [CLEAN, json.dumps(EXPECTED, indent=2)], ids=["yaml", "json"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_encodings_and_line_ends_make_no_difference(text, newline, mark, encoding):
    assert read((mark + text.replace("\n", newline)).encode(encoding)) == [EXPECTED]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("", 0),
        ("# Nothing.\n---\n---\nnull\n", 0),
        (f"---\n# Empty.\n---\n{CLEAN}--- # Next.\n{CLEAN}---\n", 2),
        (f"%YAML 1.1\n---\n{CLEAN}...\n{CLEAN}...\n", 2),
        (f"\ufeff---\n{CLEAN}\ufeff---\n{CLEAN}", 2),
        (KYAML, 1),
        (KYAML.removeprefix("---\n"), 1),
        (json.dumps(EXPECTED, indent="\t"), 1),
        (json.dumps(EXPECTED) * 2 + "\n" + json.dumps(EXPECTED), 3),
        (f"{json.dumps(EXPECTED)}\n---\n{CLEAN}", 2),
        (json.dumps(EXPECTED)[:-1] + ",}", 1),
        (CLEAN + "metadata: {name: café}\n", 1),
        (json.dumps(EXPECTED)[:-1] + ', "kind": "ConfigMap"}', 1),
        (yaml.dump({"kind": "List", "items": [EXPECTED, {"kind": "List", "items": [EXPECTED]}]}), 2),
        ("kind: List\nitems:\n", 0),
    ],
)
def test_file_forms(text, count):
    assert read(text) == [EXPECTED] * count


def test_a_typed_list_gives_its_items_their_type():
    assert read("{apiVersion: v1, kind: PodList, items: [{}]}") == [{"apiVersion": "v1", "kind": "Pod"}]
    assert read("{kind: AllowList, spec: {}}") == [{"kind": "AllowList", "spec": {}}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, True) for word in ("y", "Yes", "ON", "true")],
        *[(word, False) for word in ("N", "no", "Off", "FALSE")],
        *[(word, None) for word in ("", "~", "Null")],
        *[("0644", 420), ("0o644", 420), ("-0x1F", -31), ("0b11", 3), ("1_000", 1000), ("+7", 7), ("0", 0)],
        *[("1e3", 1000.0), (".5", 0.5), ("1.", 1.0), ("089", 89.0), ("9" * 20, 1e20)],
        *[(word, word) for word in ("yEs", "12:30", "2025-01-31", "2025-01-31T09:30:00Z", "=", "<<")],
        *[(word, word) for word in ("1.2.3", "1e999", "500m", "0x", "-x", "1e")],
        *[('"yes"', "yes"), ("'1'", "1"), ("!!str 1", "1"), ("! 1", "1"), ('!!int "1"', 1)],
        ("!!binary aGk=", "hi"),
    ],
)
def test_scalars_mean_what_they_mean_to_kubectl(text, value):
    [manifest] = read(f"a: {text}")
    assert (manifest["a"], type(manifest["a"])) == (value, type(value))


def test_keys_become_strings():
    assert list(read("{80: a, on: b, 1.50: c, '<<': d}")[0]) == ["80", "true", "1.5", "<<"]


def test_own_keys_win_over_merged_ones_and_earlier_bases_over_later():
    [manifest] = read("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b]}\nd: {<<: *a, q: 3}")
    assert (manifest["c"], manifest["d"]) == ({"p": 0, "q": 1, "r": 2}, {"p": 1, "q": 3})


def test_an_alias_is_a_copy():
    [manifest] = read("a: &a {p: 1}\nb: *a")
    manifest["a"]["p"] = 2
    assert manifest["b"] == {"p": 1}


@pytest.mark.parametrize("text", ["a:\n- {b: 1,\n   b: 2}", '\n{"a": [{"b": 1,\n"b": 2}]}'])
def test_a_key_given_twice_has_its_last_value_as_for_kubectl(text):
    assert read(text) == [{"a": [{"b": 2}]}]
    with pytest.raises(Invalid, match='f:3: duplicate key "b": line 2'):
        manifests.parse(text.encode(), "f", unique_keys=True)


LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(30))
TOWER = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 50}*a{n}{']' * 50}\n" for n in range(40))
REFUSED = {
    "forgotten separator": (CLEAN + CLEAN.replace("café", "tea"), 11, 'duplicate key "metadata"'),
    "two lists run together": ("items: [a]\nkind: List\nitems: [b]\nkind: List", 3, '"---" missing'),
    "tab": ("a:\n\tb: 1", 2, "spaces, not tabs"),
    "open quote": ('a: "b\nc: 1\n', 3, "starts on line 1"),
    "broken JSON": ('{"a": 1,\n"b": "x" "c"}', 2, "not valid JSON"),
    "cut-off JSON": ('{"a": 1}\n{"a": [', 2, "not valid JSON"),
    "fence": ("```yaml\na: 1\n```", 1, "Markdown"),
    "no-break space": ("a:\u00a01\nb: 2", 2, "no-break"),
    "template": ("a: 1\nb: {{ .Values.b }}", 2, "template"),
    "text": ("a: 1\n---\nhello", 3, "not a string"),
    "array": ('[{"kind": "Pod"}]', 1, "not a list"),
    "null key": ("~: 1", 1, "key must not"),
    "infinity": ("a: .inf", 1, "JSON cannot hold"),
    "long number": ('{"a": ' + "1" * 5000 + "}", 1, "too many digits"),
    "tag": ("a: 1\nb: !Ref c", 2, "tag"),
    "Python tag": ("a: !!python/tuple [1]", 1, "tag"),
    "wrong tag": ("a: !!int b", 1, "does not fit"),
    "merged scalar": ("<<: 1", 1, "merge key"),
    "alias from another document": ("a: &a 1\n---\nb: *a", 3, "no anchor"),
    "recursive alias": ("a: &a [*a]", 1, "contains it"),
    "nested aliases": (LAUGHS, 7, "aliases expand"),
    "long aliases": (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 20}]", 2, "aliases expand"),
    "deep aliases": (TOWER, 1, "nested more than"),
    "deep flow": ("[" * 100_000, 1, "nest"),
    "deep block": ("- " * 100_000, 1, "nested more than"),
    "deep JSON": ('{"a":' * 100_000, 1, "nested more than"),
    "Latin-1": ("a: 1\nb: é\n".encode("latin-1"), 2, "not UTF-8"),
    "binary": (b"\x7fELF\x02\x01\x01\x00", 1, "binary"),
    "control character": ("é: é\nb: \x1b", 2, "control characters"),
    "items misspelt": ("kind: List\nitem: []", 2, '"item"'),
    "items not a list": ("kind: List\nitems: {}", 2, "must be a list"),
    "item not a mapping": ('{"kind": "List", "items": [{},\n1]}', 2, "not a number"),
}


@pytest.mark.parametrize(("data", "line", "words"), REFUSED.values(), ids=REFUSED)
def test_bad_input_is_refused_with_file_and_line(data, line, words):
    message = refusal(data)
    assert message.startswith(f"f.yaml:{line}: ")
    assert words in message


@pytest.mark.parametrize("key", ["a", '"a"'], ids=["yaml", "json"])
def test_nesting_stops_at_exactly_the_limit(key):
    assert read(f"{{{key}: " * 100 + "1" + "}" * 100)
    assert "nested more than 100" in refusal(f"{{{key}: " * 101 + "1" + "}" * 101)


LOCATED_YAML = """\
kind: List
items:
- {}
- metadata:
    labels:
      app: a
      app.io/name: b
      "0": c
  spec:
    containers:
    - name: a
    - name: b
      image: c
"""
LOCATED_JSON = """\
{"kind": "List",
"items": [
{},
{"metadata": {
"labels": {
"app": "a]}",
"app.io/name": "b",
"0": "c"}},
"spec": {
"containers": [
{"name": "a"},
{"name": "b",
"image": "c"}]}}]}
"""


@pytest.mark.parametrize("text", [LOCATED_YAML, LOCATED_JSON], ids=["yaml", "json"])
def test_a_path_leads_to_its_line_or_to_its_nearest_ancestors(text):
    document = manifests.parse(text.encode(), "f")[1]
    lines = {
        "": 4,
        "status.phase": 4,
        "metadata.labels[app]": 6,
        "metadata.labels[app.io/name]": 7,
        "metadata.labels.app.io/name": 7,
        "metadata.labels[app.io/other]": 5,
        "metadata.labels[0]": 8,
        "spec.containers[0].image": 11,
        "spec.containers[1].image": 13,
        "spec.containers[2].image": 10,
    }
    assert (document.source, document.line) == ("f", 4)
    assert {path: document.line_of(path) for path in lines} == lines


def test_folders_are_read_in_order_and_subfolders_on_request(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    for name in ("c.yml", "a.json", "b/d.yaml", "README.md"):
        (tmp_path / name).write_text(json.dumps({"file": name}))

    def names(*sources, **options):
        return [document.manifest["file"] for document in manifests.load(map(str, sources), **options)]

    assert names(tmp_path) == ["a.json", "c.yml"]
    assert names(tmp_path, recursive=True) == ["a.json", "b/d.yaml", "c.yml"]
    assert names(tmp_path / "README.md", tmp_path / "b") == ["README.md", "b/d.yaml"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{}/absent.yaml", "absent.yaml: No such file"),
        ("{}", "holds no .yaml"),
        ("https://localhost/a.yaml", "fetches no URLs"),
        ("/dev/zero", "larger than 256 MiB"),
    ],
)
def test_a_source_that_cannot_be_read_is_named(tmp_path, source, words):
    with pytest.raises(Invalid, match=words):
        manifests.load([source.format(tmp_path)])


def test_a_dash_is_standard_input():
    program = "from berth import manifests; [d] = manifests.load(['-']); print(d.source, d.manifest['kind'])"
    output = subprocess.check_output([sys.executable, "-c", program], input=CLEAN.encode("utf-16"))
    assert output == b"<stdin> ConfigMap\n"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(VALUES)
def test_any_value_reads_back_from_json_and_from_quoted_yaml(value):
    manifest = {"value": value}
    assert read(json.dumps(manifest, indent=1)) == read(yaml.dump(manifest, default_style='"')) == [manifest]


PIECES = [
    *"{}[]:,-?\"'\n\t#|>!%\\é",
    ": ",
    "- ",
    "  ",
    "a",
    "1",
    "&a ",
    "*a",
    "<<",
    "---",
    "...",
    '{"a":',
    "!!",
]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_json_values_or_an_error_with_a_line(text):
    try:
        found = read(text)
    except Invalid as error:
        assert str(error).split(":")[1].isdecimal()
    else:
        assert json.loads(json.dumps(found)) == found

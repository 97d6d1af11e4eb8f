from hypothesis import given
from hypothesis import strategies as st

from berth_agent.runtime import tail
from berth_agent.runtimes.process.logs import LogReader


@given(st.text("a\n").map(str.encode), st.integers(1, 5))
def test_tail_gives_the_last_lines(data, lines):
    assert tail(data, lines) == b"".join(data.splitlines(keepends=True)[-lines:])
    assert (tail(data, 0), tail(data, -1)) == (b"", data)


def test_a_reader_follows_rotation(tmp_path):
    reader = LogReader(tmp_path)
    assert reader.read() == b""
    (tmp_path / "log.9").write_bytes(b"a")
    assert reader.read() == b"a"
    (tmp_path / "log.9").write_bytes(b"ab")
    (tmp_path / "log.10").write_bytes(b"c")
    assert reader.read() == b"bc"
    assert reader.read() == b""

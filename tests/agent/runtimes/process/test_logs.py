from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.client.following import LogCursor
from berth_agent import output
from berth_agent.output import tail
from berth_agent.runtimes.process import shim
from berth_agent.runtimes.process.logs import LogReader


@given(st.text("a\n").map(str.encode), st.integers(1, 5))
def test_tail_gives_the_last_lines(data, lines):
    assert tail(data, lines) == b"".join(data.splitlines(keepends=True)[-lines:])
    assert (tail(data, 0), tail(data, -1)) == (b"", data)


def read(reader):
    return [piece for pieces in reader.read() for piece in pieces]


def test_a_reader_follows_rotation_also_of_a_shim_that_records_no_times(tmp_path):
    def text():
        return b"".join(data for _, data in read(reader))

    reader = LogReader(tmp_path)
    assert text() == b""
    (tmp_path / "log.9").write_bytes(b"a")
    assert text() == b"a"
    (tmp_path / "log.9").write_bytes(b"ab")
    (tmp_path / "log.10").write_bytes(b"c")
    assert text() == b"bc"
    assert text() == b""


async def test_each_write_keeps_its_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = shim._Log()
    for second, data in enumerate((b"one\nt", b"wo\nthree\n", b"four"), 1):
        monkeypatch.setattr(shim.time, "time_ns", lambda second=second: second * 10**9 + 5)
        log.write(data)

    async def shown(**asked):
        chunks = output.stream(LogReader(tmp_path).read, api.LogsRequest(**asked), bool)
        return b"".join([chunk.data async for chunk in chunks])

    assert await shown(since=2 * 10**9 + 5) == b"four"
    assert (await shown(timestamps=True, tail_lines=3)).decode().split("\n") == [
        f"1970-01-01T00:00:0{second}.000000005Z {word}"
        for second, word in enumerate(("two", "three", "four"), 1)
    ]


def test_a_follower_that_is_cut_off_inside_a_large_chunk_repeats_nothing():
    cursor = LogCursor("p", "default", "", True, 5, False, 0, False)
    taken = [cursor.take(api.Chunk(data=b"a", time=7)), cursor.take(api.Chunk(data=b"bc"))]
    assert (cursor.may_resume(1), cursor.request.since, cursor.request.HasField("tail_lines")) == (
        True,
        7,
        False,
    )
    taken += [cursor.take(api.Chunk(data=b"b", time=8)), cursor.take(api.Chunk(data=b"cd", time=9))]
    assert b"".join(taken) == b"abcd"

"""Reading the runtime's log files."""

import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth_agent import output
from berth_agent.runtimes.cri import logs

PIECES = st.tuples(st.binary(max_size=8).filter(lambda text: b"\n" not in text), st.booleans())


def entry(text, last=True):
    return b"2026-01-01T00:00:00Z stderr %s %s\n" % (b"F" if last else b"P", text)


@given(st.lists(st.tuples(PIECES, st.integers(0, 40), st.booleans()), max_size=12))
def test_a_follower_gets_every_byte_once_through_torn_writes_and_rotations(steps):
    with tempfile.TemporaryDirectory() as folder, logs.Reader(path := Path(folder, "0.log")) as reader:
        seen = []
        for piece, cut, rotate in steps:
            for part in (entry(*piece)[:cut], entry(*piece)[cut:]):
                seen += reader.read()
                with path.open("ab") as file:
                    file.write(part)
            if rotate:
                path.replace(f"{path}.1")
        seen += reader.read()
    assert b"".join(data for pieces in seen for _, data in pieces) == b"".join(
        text + b"\n" * last for (text, last), *_ in steps
    )


async def test_a_tail_counts_whole_lines_across_files(tmp_path):
    (tmp_path / "0.log.1").write_bytes(entry(b"one") + entry(b"t", last=False))
    (tmp_path / "0.log").write_bytes(entry(b"wo") + b"damaged\n" + entry(b"three"))
    for lines, expected in ((0, b""), (2, b"two\nthree\n"), (-1, b"one\ntwo\nthree\n")):
        with logs.Reader(tmp_path / "0.log") as reader:
            chunks = output.stream(reader.read, api.LogsRequest(tail_lines=lines), bool)
            assert b"".join([chunk.data async for chunk in chunks]) == expected


def test_an_entry_has_its_time_in_any_zone():
    assert logs.decode(b"1970-01-01T01:00:02.5+01:00 stdout F a\n") == [(2_500_000_000, b"a\n")]

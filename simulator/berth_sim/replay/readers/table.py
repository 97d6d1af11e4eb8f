"""CSV and sacct's output: finding the header and the separator, and going through the rows."""

import contextlib
import csv
import io
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from berth.errors import Invalid
from berth.util.wording import counted, did_you_mean
from berth_sim.replay.readers import columns, slurm
from berth_sim.replay.readers.cells import LONGEST_VALUE, RowReader, is_resource
from berth_sim.replay.readers.columns import DURATIONS, INSTANTS, Choices, Column
from berth_sim.replay.readers.rows import MAX_SECONDS, Rows, Unusable
from berth_sim.replay.readers.values import Ambiguous, Spelling
from berth_sim.replay.trace import Trace

# A title, or an export's details, may take this many lines above the header.
_HEADER_WITHIN = 30
_TEXTS = ("name", "user", "class", slurm.STATE, *slurm.RESOURCE_COLUMNS)
# The years 2000 to 2050, in a spreadsheet's count of days.
_SPREADSHEET_DAYS = (36526, 54789)


@dataclass(frozen=True)
class Header:
    line: int = 1
    separator: str = ","
    titles: Sequence[str] = ()
    columns: Mapping[str, Column] = field(default_factory=dict)
    # sacct quotes nothing, so a quotation mark in a job's name is just that.
    has_quoting: bool = True


def find_header(head: str, chosen: Choices) -> Header:
    """Of the first lines, the one that names most fields, or else the one with most cells."""
    found = [Header()]
    for number, line in enumerate(head.split("\n")[:_HEADER_WITHIN], 1):
        for separator in (each for each in ",;\t|" if each in line):
            titles = [
                each.strip() for each in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            quoting = separator != "|" or '"' in line
            found.append(Header(number, separator, titles, columns.match(titles, chosen), quoting))
    return max(found, key=lambda header: (len(header.columns), len(header.titles)))


def read(text: str, source: str, header: Header, chosen: Choices) -> Trace:
    _check_header(source, header, chosen)
    simplified = [columns.simplified(title) for title in header.titles]
    is_slurm = slurm.is_sacct(simplified, header.separator)
    found = _with_slurm_columns(header, simplified, chosen) if is_slurm else header.columns
    numeric = [column.position for name, column in found.items() if name not in _TEXTS]
    samples = (
        cells[position]
        for _, cells in _rows(text, source, header)
        for position in numeric
        if position < len(cells) and len(cells[position]) <= LONGEST_VALUE
    )
    reader = RowReader(found, Spelling.of(samples, header.separator), chosen.time_unit or 1, is_slurm)
    rows, steps, submits = Rows(source), 0, []
    for line, cells in _rows(text, source, header):
        try:
            _check_shape(cells, header)
            if is_slurm and slurm.is_step(reader.text(cells, "name")):
                steps += 1
                continue
            submits.append((line, reader.text(cells, "submit")))
            rows.jobs.append(reader.job(cells, line))
        except Unusable as why:
            rows.leave_out(why, line)
        except Ambiguous as doubt:
            raise Invalid(f"{source}:{line}: {doubt}") from None
    if not (chosen.time_unit or found["submit"].unit):
        _check_seconds(source, submits, reader)
    notes = list(_assumptions(reader, chosen))
    if steps:
        notes.append(f"passed over {counted(steps, 'job step')}, since a job's own row covers its steps")
    return rows.trace("sacct" if is_slurm else "csv", notes)


def _rows(text: str, source: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header that is not empty, with the line on which it starts."""
    body = "".join(text.split("\n", header.line)[header.line :])
    # Strict, or an unclosed quotation mark would swallow the rows after it.
    reader = csv.reader(
        io.StringIO(body),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if header.has_quoting else csv.QUOTE_NONE,
    )
    line = header.line + 1
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell.strip(" \t\n\0\xa0\ufeff")) for cell in row]
            # Files that were joined end to end repeat their header.
            if any(cells) and cells != header.titles:
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise Invalid(f"{source}:{line}: a field is badly quoted or too long: {error}") from None


def _check_header(source: str, header: Header, chosen: Choices) -> None:
    if not header.titles:
        raise Invalid(
            f"{source} is not SWF, CSV with a header, sacct --parsable2 output, or a dump of Jobs or pods"
        )
    titles = f"The columns are: {', '.join(title[:40] for title in header.titles[:40])}"
    where = f"{source}:{header.line}"
    for name, (title, _) in chosen.named.items():
        if title and name not in header.columns:
            raise Invalid(f'{where}: no column "{title}"{did_you_mean(title, header.titles)}. {titles}')
    for name, what, is_there in (
        ("submit", "submit time", "submit" in header.columns),
        (
            "run",
            "run time, or start and end",
            "run" in header.columns or {"start", "end"} <= {*header.columns},
        ),
    ):
        if not is_there:
            raise Invalid(f"{where}: no column for the {what}: name one with --column {name}=TITLE. {titles}")


def _with_slurm_columns(header: Header, simplified: list[str], chosen: Choices) -> dict[str, Column]:
    # Ignore Slurm's Priority unless asked: Slurm's own policy computed it, and here it would cause
    # preemptions.
    found = {
        name: each for name, each in header.columns.items() if name != "priority" or name in chosen.named
    }
    for name in (slurm.STATE, *slurm.RESOURCE_COLUMNS):
        if name in simplified:
            found[name] = Column(simplified.index(name), header.titles[simplified.index(name)], None)
    return found


def _check_shape(cells: list[str], header: Header) -> None:
    width = len(header.titles)
    if len(cells) == width - 1 and not header.titles[-1]:
        cells.append("")
    if len(cells) < width or any(cells[width - (not header.titles[-1]) :]):
        raise Unusable("not as many fields as the header", value=header.separator.join(cells))
    if cells[0].casefold().rstrip(":") in ("total", "totals", "grand total"):
        raise Unusable("a row of totals", header.titles[0], cells[0])


def _check_seconds(source: str, submits: list[tuple[int, str]], reader: RowReader) -> None:
    """Refuse submit times that would count as seconds by default, and are unlikely to be."""
    numbers = []
    for line, cell in submits:
        with contextlib.suppress(Unusable, Ambiguous):
            if len(cell) <= LONGEST_VALUE and (number := reader.spelling.number(cell)) is not None:
                numbers.append((number, line, cell))
    if not numbers:
        return
    least, most = min(numbers)[0], max(numbers)[0]
    is_days = _SPREADSHEET_DAYS[0] <= least <= most <= _SPREADSHEET_DAYS[1] and any(
        n % 1 for n, *_ in numbers
    )
    if is_days or least > MAX_SECONDS:
        (_, line, cell), title = numbers[0], reader.columns["submit"].title
        looks, unit = ("a spreadsheet's count of days", "d") if is_days else ("too large for seconds", "ms")
        raise Invalid(
            f'{source}:{line}: {title} "{cell}" seems to be {looks}: '
            f"give its unit, as in --column 'submit={title}:{unit}', or that of all times with --time-unit"
        )


def _assumptions(reader: RowReader, chosen: Choices) -> Iterator[str]:
    unread = ("start", "end") if "run" in reader.columns else ()
    used = {name: column for name, column in reader.columns.items() if name not in unread}
    if not reader.is_slurm:
        if taken := [f"{name}={each.title}" for name, each in used.items() if each.title != name]:
            yield f"columns: {', '.join(taken)}"
        if not chosen.time_unit and not all(
            used[each].unit for each in (*INSTANTS, *DURATIONS) if each in used
        ):
            yield "times that are plain numbers count as seconds (--time-unit)"
    if not any(map(is_resource, used)):
        yield "no column gives CPUs, memory or GPUs, so each pod asks for one CPU"

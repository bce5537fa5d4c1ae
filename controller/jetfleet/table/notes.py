"""The footnotes of a table of results: warnings, skips, failures and missing figures."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jetfleet.analysis.columns import Column, why_missing
from jetfleet.analysis.flags import flags_of
from jetfleet.analysis.rows import Row
from jetfleet.table.sheet import Cell, Footnotes, Note, Tone

_SUBJECTS = {"power": "power or energy", "gpu_ms": "GPU time", "size_bytes": "size", "latency_ms": "latency"}
_STATUS_TONES: dict[str, Tone] = {"ok": "", "failed": "bad"}


class _Remark(NamedTuple):
    kind: str  # remarks of one kind share a note
    subject: str
    text: str
    tone: Tone


def status_tone(row: Row) -> Tone:
    return _STATUS_TONES.get(row.case.status, "quiet")


def annotate(rows: Sequence[Row], columns: Sequence[Column]) -> tuple[list[Cell], list[Note]]:
    """The marks of each row, and the notes. What holds for every finished row needs no mark, unless it flags them."""
    remarks = [{remark.kind: remark for remark in _remarks_on(row, columns)} for row in rows]
    kinds: dict[str, dict[Row, _Remark]] = defaultdict(dict)
    for row, own in zip(rows, remarks, strict=True):
        for kind, remark in own.items():
            kinds[kind][row] = remark
    finished = {row for row in rows if row.ok}
    footnotes, general, marks = Footnotes(), [], {}
    for kind, holders in kinds.items():
        first, (_, subject, text, tone) = next(iter(holders.items()))
        if any(other.text != text for other in holders.values()):
            subject += f", as in row {first.number}"
        if tone != "warning" and holders.keys() == finished:
            general.append(Note("", f"{subject}: {text}", tone))
        else:
            marks[kind] = footnotes.mark(f"{subject}: {text}", tone)
    cells = [
        Cell(
            ",".join(sorted(marks[kind] for kind in own if kind in marks)),
            "warning" if any(remark.tone == "warning" for remark in own.values()) else status_tone(row),
        )
        for row, own in zip(rows, remarks, strict=True)
    ]
    return cells, footnotes.all() + general


def _remarks_on(row: Row, columns: Sequence[Column]) -> Iterator[_Remark]:
    case = row.case
    if not row.ok:
        if case.reason:
            yield _Remark(case.status + case.reason, case.status.capitalize(), case.reason, status_tone(row))
        return
    flags = flags_of(case)
    for notice in case.warnings:
        kind = notice.code + _without_numbers(notice.message)
        if notice in flags:
            yield _Remark(kind, f"Flagged {notice.code}", notice.message, "warning")
        else:
            yield _Remark(kind, f"Note {notice.code}", notice.message, "")
    for column in columns:
        if column.read(row) is None:
            if reason := why_missing(row, column):
                whole = column.source and getattr(case, column.source) is None
                subject = f"No {_SUBJECTS.get(column.source, column.source) if whole else column.title}"
                yield _Remark(subject + reason, subject, reason, "quiet")
        elif base := row.doubtful_base(column.name):
            codes = ", ".join(notice.code for notice in flags_of(base.case))
            text = f"row {base.number} has {codes}; `ctl show --baseline` chooses another"
            yield _Remark("flagged base", "Compared with a flagged row", text, "warning")


@functools.cache
def _without_numbers(message: str) -> str:
    """Figures only: the digits in a name such as int8 tell two warnings apart."""
    return re.sub(r"\b\d[\d.,]*", "", message)

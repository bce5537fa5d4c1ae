"""The table of `ctl bench --plan`."""

from collections.abc import Sequence

from jetfleet.analysis.columns import COLUMNS
from jetfleet.analysis.rows import Row
from jetfleet.table.heading import heading_of, varying_keys
from jetfleet.table.notes import annotate
from jetfleet.table.results import key_field
from jetfleet.table.sheet import Cell, Sheet, text_field

_VERDICTS = {"pending": Cell("run", "good"), "skipped": Cell("skip", "warning")}


def plan_sheet(rows: Sequence[Row]) -> Sheet:
    keys = [COLUMNS["#"], *varying_keys(rows)]
    if COLUMNS["power_mode"] not in keys and any(row.case.state.power_mode for row in rows):
        keys.append(COLUMNS["power_mode"])
    fields = [key_field(column, rows, in_order=True) for column in keys]
    fields.append(text_field("plan", [_VERDICTS[row.case.status] for row in rows]))
    marks, notes = annotate(rows, [])
    if notes:
        fields.append(text_field("note", marks, "marks"))
    skipped = sum(row.case.status == "skipped" for row in rows)
    return Sheet(f"{len(rows) - skipped} to run, {skipped} skipped", heading_of(rows), fields, notes)

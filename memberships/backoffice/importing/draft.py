"""An uploaded file, read as the manager has chosen so far."""

import io
from dataclasses import dataclass
from functools import cached_property

import msgspec

from memberships.models import ImportRow, StaffImport
from memberships.spreadsheets import layout, pasted, reading, staff, table
from memberships.spreadsheets.choices import Choices
from memberships.spreadsheets.formats.grid import Sheet


def sheets_of(content: bytes, *, is_pasted: bool) -> list[Sheet]:
    if is_pasted:
        return [pasted.sheet(content.decode(), staff.LIMITS)]
    return reading.sheets(io.BytesIO(content), staff.LIMITS)


@dataclass
class Draft:
    sheets: list[Sheet]
    choices: Choices

    @classmethod
    def of(cls, job: StaffImport) -> "Draft":
        sheets = sheets_of(bytes(job.content or b""), is_pasted=job.is_pasted)
        return cls(sheets, msgspec.convert(job.choices, Choices, strict=False, str_keys=True))

    @cached_property
    def layout(self) -> layout.Layout:
        return layout.find(self.sheets, staff.COLUMNS, self.choices)

    @cached_property
    def table(self) -> table.Table:
        return table.of(self.layout, staff.LIMITS, self.choices)

    def rows(self) -> list[ImportRow]:
        return staff.rows(self.table, self.choices)

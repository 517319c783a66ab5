"""A pasted list: cells copied from a spreadsheet, or free text with one person a line."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships import phones, text
from memberships.spreadsheets import headings
from memberships.spreadsheets.formats.grid import MAX_COLUMNS, Row, Sheet
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA, Limits, text_rows

_LONGEST_LINE = 1000
_NUMBERING = re.compile(r"^(?:№ ?)?\d{1,4}[.)] (?!\d{3}\D)|^[-•*·] ")
_OTHER_FACTS = re.compile(
    r"(?<!\S)[^\s@]+@\S+|(?<![\d.-])(\d\d?[./]\d\d?[./](\d{4}|\d\d)|\d{4}-\d\d-\d\d)(?![.-]?\d)"
    r"|\b(тел(ефон)?|моб(ильный)?|сот(овый)?|tel|phone|mob(ile)?|e-?mail)\b[.:]*",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"[+(]*\d(?:[\d ().-]*\d)?")


def sheet(pasted: str, limits: Limits) -> Sheet:
    check_size(pasted, limits)
    return as_cells(pasted) or free_text(pasted)


def check_size(pasted: str, limits: Limits) -> None:
    if sum(bool(line.strip()) for line in pasted.splitlines()) > limits.rows + ROWS_ABOVE_DATA:
        raise limits.too_many_rows()


def as_cells(pasted: str) -> Sheet | None:
    """None unless every line has tabs, and its numbers have cells of their own."""
    lines = [line for line in pasted.splitlines() if line.strip()]
    if not all(0 < line.count("\t") < MAX_COLUMNS for line in lines[:2] + lines[-1:]):
        return None
    rows = [row for _number, row in _tabbed(pasted)][:50]
    if sum(any(map(headings.is_phone, row)) for row in rows) * 2 < len(rows):
        return None
    return Sheet("", _tabbed(pasted))


def _tabbed(pasted: str) -> list[Row]:
    if '\t"' in pasted or pasted.startswith('"'):  # Excel quotes a cell that has several lines.
        return list(text_rows(f"sep=\t\n{pasted}"))
    numbered = enumerate(pasted.splitlines(), 1)
    return [(number, line.split("\t")) for number, line in numbered if line.strip()]


def free_text(pasted: str) -> Sheet:
    """A column of phones and one of names, under a header that has no line of its own."""
    found = Sheet("", [(-1, [_("Phone"), _("Full name")])])
    for number, typed in enumerate(pasted.splitlines(), 1):
        if line := text.line(typed[:_LONGEST_LINE].replace("\t", " ; ")).strip(" ;"):
            try:
                found.rows += [(number, [phone, name]) for phone, name in _people(line)]
            except ValidationError as error:
                found.rows.append((number, ["", line[:200]]))
                found.errors[number] = error.messages[0]
    return found


def _people(line: str) -> list[tuple[str, str]]:
    """A line holds a number with a name before or after it, or just numbers."""
    line = _OTHER_FACTS.sub(" ; ", _NUMBERING.sub("", line)).strip()
    runs = [run for run in _DIGITS.finditer(line) if len(re.sub(r"\D", "", run[0])) > 4]
    numbers = [phone for run in runs for phone in _numbers(run[0], at_start=run.start() == 0)]
    name = text.line(re.sub(r"[,;|]|\(\W*\)", " ", _DIGITS.sub(" ", line))).strip(" -–—:)")
    if not numbers:
        raise ValidationError(_("There is no phone number."))
    if name and len(set(numbers)) > 1:
        raise ValidationError(_("There is more than one number here. Keep one."))
    return [(phone, name) for phone in dict.fromkeys(numbers)]


def _numbers(run: str, *, at_start: bool) -> list[str]:
    """No digit is dropped, but for a list's own numbering before a number that is plainly whole."""
    if found := _split(run.split()):
        return found
    first, _space, rest = run.partition(" ")
    if at_start and re.fullmatch(r"\d{1,4}[.)]?", first) and (found := _split(rest.split())):
        is_whole = len(re.sub(r"\D", "", rest)) > 10 or not phones.normalise_or_none(run)
        if is_whole:
            return found
    phones.normalise(run)
    raise ValidationError(_("In a pasted list, a foreign number needs its +."))


def _split(groups: list[str]) -> list[str]:
    """The numbers that use up all of these groups of digits, or none."""
    found, start = [], 0
    for end in range(1, len(groups) + 1):
        typed = " ".join(groups[start:end])
        phone = phones.normalise_or_none(typed)
        if phone and (phones.is_local(phone) or ("+" in typed and end == len(groups))):
            found.append(phone)
            start = end
    return found if start == len(groups) else []

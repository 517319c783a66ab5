"""A pasted list: cells copied from a spreadsheet, or free text with one person a line."""

import re
from itertools import takewhile

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships import text
from memberships.lib import phones, positions
from memberships.spreadsheets import headings
from memberships.spreadsheets.formats.grid import MAX_COLUMNS, Row, Sheet
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA, Limits, text_rows

_LONGEST_LINE = 1000
_NUMBERING = re.compile(r"^(?:№ ?)?\d{1,4}[.)] (?!\d{3}\D)|^[-•*·] ")
_DATE = r"(?<![\d.-])(?:\d\d?[./]\d\d?[./](?:\d{4}|\d\d)|\d{4}-\d\d-\d\d)(?![.-]?\d)"
_LOOSE_DATE = r"(?:\d\d?[./]\d\d?[./](?:\d{4}|\d\d)|\d{4}-\d\d-\d\d)(?: ?г\b\.?)?"
_PERIOD = re.compile(
    rf"(?:(?:\b(?:с|from) )?(?<![\d.-])({_LOOSE_DATE})(?: ?[-–—]| по| до| to| until) ?"
    rf"|\b(?:по|до|until) )({_LOOSE_DATE})(?![.-]?\d)",
    re.IGNORECASE,
)
_OTHER_FACTS = re.compile(rf"(?<!\S)[^\s@]+@\S+|(?:\b(?:с|from|since) )?{_DATE}", re.IGNORECASE)
_LABELS = re.compile(
    r"\b(тел(ефон)?|моб(ильный)?|сот(овый)?|tel|phone|mob(ile)?|e-?mail)\b[.:]*", re.IGNORECASE
)
_DIGITS = re.compile(r"[+(]*\d(?:[\d ().-]*\d)?")


def sheet(pasted: str, limits: Limits) -> Sheet:
    check_size(pasted, limits)
    return _under_header(pasted) or as_cells(pasted) or free_text(pasted)


def check_size(pasted: str, limits: Limits) -> None:
    if sum(bool(line.strip()) for line in pasted.splitlines()) > limits.rows + ROWS_ABOVE_DATA:
        raise limits.too_many_rows()


def _under_header(pasted: str) -> Sheet | None:
    """Read the text as a table if its first line has several known headings, or return None.

    Its cells may be separated by tabs, semicolons, commas or bars.
    """
    for separator in "\t;,|":
        first = pasted.lstrip()[:_LONGEST_LINE].partition("\n")[0].split(separator)
        if len({*map(headings.role, first)} - {None}) > 1:
            rows = text_rows(f"sep={separator}\n{pasted}")
            return Sheet("", [(number, cells[:MAX_COLUMNS]) for number, cells in rows])
    return None


def as_cells(pasted: str) -> Sheet | None:
    """Read the text as tab-separated cells, or return None if it does not look like them.

    The first two lines and the last must have tabs, and at least half of the first 50 rows must
    have a phone in a cell of its own.
    """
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
    """Parse free text into a table, under a generated header whose row number is -1."""
    header = [_("Phone"), _("Full name"), _("First day"), _("Last day"), _("Other words")]
    found = Sheet("", [(-1, header)])
    for number, typed in enumerate(pasted.splitlines(), 1):
        if line := text.line(typed[:_LONGEST_LINE].replace("\t", " ; ")).strip(" ;"):
            if _is_title(line):
                found.rows.append((number, ["", "", "", "", line]))
                continue
            try:
                found.rows += [(number, row) for row in _people(line)]
            except ValidationError as error:
                found.rows.append((number, ["", "", "", "", line]))
                found.errors[number] = error.messages[0]
    # A column of last days says that whoever has none is at work, so an empty one is dropped.
    kept = [0, 1, *(at for at in (2, 3, 4) if any(row[at] for _number, row in found.rows[1:]))]
    found.rows = [(number, [row[at] for at in kept]) for number, row in found.rows]
    return found


def _is_title(line: str) -> bool:
    is_telling = headings.sounds_gone(line) or headings.sounds_at_work(line)
    return is_telling and not (re.search(r"\d{5}|\d[ )-]\d", line) or headings.is_person(line))


def _people(line: str) -> list[list[str]]:
    """Parse a line into one row for each person.

    A line holds either one phone with a name and perhaps a period, or only phones.
    """
    line, days = _NUMBERING.sub("", line), ["", ""]
    if period := _PERIOD.search(line):
        line, days = line.replace(period[0], " ; "), list(period.groups(""))
    elif len(re.findall(_DATE, line)) > 1:
        message = _("It is not clear what these dates are. Write a period as first - last day.")
        raise ValidationError(message)
    facts = _OTHER_FACTS.findall(line)
    line = _LABELS.sub(" ; ", _OTHER_FACTS.sub(" ; ", line)).strip()
    runs = [run for run in _DIGITS.finditer(line) if len(re.sub(r"\D", "", run[0])) > 4]
    numbers = [phone for run in runs for phone in _numbers(run[0], at_start=run.start() == 0)]
    for run in reversed(runs):
        line = f"{line[: run.start()]};{line[run.end() :]}"
    name, others = _name_in(line)
    if not numbers:
        raise ValidationError(_("There is no phone number."))
    if name and len(set(numbers)) > 1:
        raise ValidationError(_("There is more than one number here. Keep one."))
    return [[phone, name, *days, ", ".join(others + facts)] for phone in dict.fromkeys(numbers)]


def _name_in(line: str) -> tuple[str, list[str]]:
    """Return the first part of a line that can be a name, and the line's other parts."""
    parts = [part.strip(" -–—:.") for part in re.split(r"[,;|()]| [-–—] ", line)]
    parts = [text.line(part) for part in parts if re.search(r"[^\W\d_]", part)]
    for at, part in enumerate(parts):
        words, others = part.split(), parts[:at] + parts[at + 1 :]
        if len(words) == 1 and others and positions.is_known(part):
            continue
        if re.search(r"\d", part):  # such as «Иванов Иван офис 12», or «офис 12»
            own = list(takewhile(lambda word: word.istitle() and word.isalpha(), words))
            if len(own) > 1:
                return " ".join(own), [*others, " ".join(words[len(own) :])]
        elif len(words) > 1:
            return part + "." * (len(words[-1].rpartition(".")[2]) == 1), others
        else:  # such as «Иванов, Иван»
            more = list(takewhile(lambda word: word.istitle() and " " not in word, parts[at + 1 :]))
            return " ".join([part, *more[:2]]), parts[:at] + parts[at + 1 + len(more[:2]) :]
    return "", parts


def _numbers(run: str, *, at_start: bool) -> list[str]:
    """Return the phones in a run of digits, or raise ValidationError.

    No digit is dropped, except a list item's number before a phone that is clearly complete.
    """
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
    """Split groups of digits into phones. Return [] unless every group is used."""
    found, start = [], 0
    for end in range(1, len(groups) + 1):
        typed = " ".join(groups[start:end])
        phone = phones.normalise_or_none(typed)
        if phone and (phones.is_local(phone) or ("+" in typed and end == len(groups))):
            found.append(phone)
            start = end
    return found if start == len(groups) else []

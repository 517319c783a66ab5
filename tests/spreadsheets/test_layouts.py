"""Files and pasted text as they really come."""

import io
import unicodedata
import zipfile
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
import xlsxwriter

from memberships.errors import Refusal
from memberships.importing import history_file
from memberships.models import Invitation
from memberships.spreadsheets.formats.grid import Sheet
from memberships.spreadsheets.workbook import decode, encode
from tests.support.api import Api, ok, refused
from tests.support.invitation_lists import ONE, SAMPLES, paste, people, read, workbook

EXCEL_2003 = """<?xml version="1.0" encoding="windows-1251"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
 xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="Штат"><Table>
<Row><Cell ss:MergeAcross="1"><Data>Сотрудник</Data></Cell><Cell><Data>Телефон</Data></Cell></Row>
<Row><Cell><Data>Образцов Пётр</Data></Cell><Cell ss:Index="3"><Data>89990001002</Data></Cell></Row>
</Table></Worksheet></Workbook>"""


def drawn(draw):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd.mm.yy"}) as book:
        draw(book.add_worksheet())
    return file.getvalue()


def two_rows(sheet):
    sheet.merge_range("B2:B3", "Сотрудник")
    sheet.merge_range("C2:D2", "Телефон")
    sheet.write_row("C3", ["рабочий", "мобильный"])
    sheet.write_row("B4", ["Образцов Пётр", "8 999 000-00-01", "8 999 000-10-02"])


@pytest.mark.parametrize(
    "content",
    [
        "<table><tr><th rowspan=2>ФИО<th colspan=2>Телефон<tr><th>рабочий<th>личный"
        "<tr><td>Образцов<br>Пётр<td>8 495 123-45-67<td>8&nbsp;999 000-10-02</table>",
        EXCEL_2003.encode("cp1251"),
        drawn(two_rows),
        "Last Name,First Name,Phonetic Last Name,Labels,Phone 1 - Label,Phone 1 - Value\n"
        "Образцов,Пётр,,* starred,Mobile,+7 999 000-10-02",
        "ФИО работника;Должность;Для связи\nОбразцов Пётр;стажёр;89990001002",
        "ФИО;Рабочий телефон;Мобильный\nОбразцов Пётр;'+79990001002;",
        "ФИО;Телефон\nОтдел продаж\nОбразцов Пётр;89990001002\nВсего:;1\nСоставила: кадры, 2026",
        workbook(
            {"A1": "Кадры", "B1": "89990001009"},
            {"A1": "ФИО", "B1": "Тел", "A2": "Образцов Пётр", "B2": "89990001002"},
        ),
        "ФИО;Телефон\n" + unicodedata.normalize("NFD", "\u200eОбразцов\u2009Пё\xadтр;89990001002"),
    ],
    ids=range(9),
)
def test_each_layout_gives_the_one_person(content):
    assert people(read(content)) == ONE


def test_two_mobile_numbers_in_equal_columns_are_not_chosen_between():
    assert "more than one" in read("Телефон;Мобильный\n89990001001;89990001002")[0].error


def test_a_lone_surname_above_the_first_phone_is_a_bad_row():
    assert [bool(row.error) for row in read("Тестов;\nОбразцов;89990001002")] == [True, False]


def test_a_hidden_row_and_a_leaver_are_not_invited_unless_that_is_chosen(agency, head):
    def draw(sheet):
        sheet.write_column("A1", ["Телефон", "89990001001", "89990001002", "89990001003", "Итого"])
        sheet.write_column("B1", ["Статус", "работает", "работает", "уволен", 3])
        sheet.set_row(2, options={"hidden": True})

    def upload(**options):
        route = f"companies/{agency.id}/agent-invitations/import"
        return Api(head).upload(route, io.BytesIO(drawn(draw)), **options)

    answer = ok(upload())
    _, hidden, leaver = (row["error"] for row in answer["rows"])
    assert "hidden" in hidden
    assert "has left" in leaver
    assert answer["passedOver"][0]["row"] == 5
    assert Invitation.objects.count() == 1
    assert list(upload(columns=["B=surname"]).json()["errors"]) == ["columns"]
    assert refused(upload(sheet="Other"))[0] == 400
    ok(upload(hiddenRows="true", meanings=["Уволен=Active"]))
    assert Invitation.objects.count() == 3


@pytest.mark.parametrize("value", ["#REF!", ""])
def test_an_error_or_a_formula_with_no_value_is_not_an_empty_end_date(value):
    def draw(sheet):
        sheet.write_row("A1", ["Телефон", "Принят", "Уволен"])
        sheet.write_row("A2", ["89990001001", date(2021, 3, 15)])
        sheet.write_formula("C2", "=Z9", value=value)

    found = history_file.read(io.BytesIO(drawn(draw)), ZoneInfo("UTC"))
    assert found.periods == []
    assert [row for row, _why in found.errors] == [2]


def test_a_filter_hides_rows_in_ods_too():
    with (
        zipfile.ZipFile(SAMPLES / "libreoffice.ods") as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            parts = old.read(name).split(b"<table:table-row ")
            if name == "content.xml":
                at = next(n for n, part in enumerate(parts) if "Образцов".encode() in part)
                parts[at] = b'table:visibility="filter" ' + parts[at]
            new.writestr(name, b"<table:table-row ".join(parts))

    assert ["hidden" in (row.error or "") for row in read(file.getvalue())] == [False, True, False]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"%PDF-1.7", "PDF"),
        (b"BEGIN:VCARD\r\nVERSION:3.0", "vCard"),
        (b"BEGIN:VCARD\n", "vCard"),
        (b"{\\rtf1\\ansi", "RTF"),
        (b"MIME-Version: 1.0\r\n", "MHTML"),
    ],
)
def test_a_format_that_is_not_read_is_named(content, name):
    with pytest.raises(Refusal, match=f"is {name}.*XLSX"):
        read(content)


@pytest.mark.parametrize(
    "line",
    [
        "9 8999 000 1002 Образцов Пётр",
        "12 +7 999 000-10-02 Образцов Пётр",
        "3.\tОбразцов Пётр моб.: 8 (999) 000-10-02, petr@example.com",
        "Образцов Пётр\t89990001002\t01.02.2020",
        "Образцов Пётр 89990001002 01.02.2020",
        "\u202aОбразцов\xa0Пе\u0308тр \u2013 +7\u202f999\u2011000\u201110\u201102\u202c",
        "(999) 000 10 02 Образцов Пётр",
    ],
)
def test_a_pasted_line(line):
    assert people(paste(line)) == ONE


@pytest.mark.parametrize(
    "line", ["998 90 123 45 67 Азиз", "91 98765 43210", "8 999 000 10 02 7", "Пётр 5 89990001002"]
)
def test_a_pasted_line_in_doubt_texts_nobody(line):
    [row] = paste(line)
    assert row.phone is None
    assert row.error


def test_a_foreign_number_needs_its_plus_only_in_free_text():
    expected = [("+998901234567", "Азиз")]
    assert people(paste("+998 90 123 45 67 Азиз")) == expected
    assert people(paste("Азиз\t998901234567")) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Иванов, Иван, агент;89990001002\n", [("+79990001002", "Иванов, Иван, агент")]),
        ("89990001002\n89990001003\n", [("+79990001002", ""), ("+79990001003", "")]),
        ("ID;Phone;Name\n7;89990001002;Образцов Пётр\n", ONE),
    ],
)
def test_a_text_file_is_not_mistaken_for_another(content, expected):
    assert people(read(content)) == expected


def test_a_workbooks_cells_keep_their_types_between_the_processes():
    cells = ["2024-03-01", 1.5, 7, True, date(2024, 3, 1), datetime(2024, 3, 1, 9, 30)]  # noqa: DTZ001
    cells += [time(9, 30), timedelta(hours=30)]
    [sheet] = decode(encode([Sheet("Штат", [(3, cells)], {3})]))
    assert repr(sheet) == repr(Sheet("Штат", [(3, cells)], {3}))

import io
import zipfile

import pytest
from django.core.exceptions import ValidationError

from memberships.errors import Refusal, TooLarge
from memberships.exporting import exporters
from memberships.importing import invitation_file as lists
from memberships.lib import phones
from memberships.models import Invitation
from outbox.models import Message
from tests.support.api import Api, ok, refused
from tests.support.invitation_lists import ONE, SAMPLES, paste, people, read, workbook

PEOPLE = [
    ("+79990001001", "Примерова Алёна Игоревна"),
    ("+79990001002", "Образцов Пётр"),
    ("+79990001003", "Тестова-О'Нил Майя"),
]


@pytest.mark.parametrize(
    "sample", sorted(p.name for p in SAMPLES.iterdir() if "errors" not in p.name)
)
def test_every_sample_gives_the_same_three_people(sample):
    assert people(read((SAMPLES / sample).read_bytes())) == PEOPLE


def test_good_rows_are_invited_bad_ones_reported_and_a_repeat_invites_nobody(agency, head):
    def upload(**fields):
        with (SAMPLES / "rows-with-errors.csv").open("rb") as file:
            return ok(
                Api(head).upload(f"companies/{agency.id}/agent-invitations/import", file, **fields)
            )["rows"]

    events = Message.objects.count()
    preview = upload(dryRun="true")
    assert Invitation.objects.count() == 0
    assert Message.objects.count() == events

    assert upload() == preview
    causes = {2: None, 3: "rounded", 4: "as in row 2", 5: "no phone", 6: "more than one", 7: None}
    assert [row["row"] for row in preview] == list(causes)
    for row, cause in zip(preview, causes.values(), strict=True):
        assert cause in row["error"] if cause else row["error"] is None
    assert [row["row"] for row in upload() if row["alreadyInvited"]] == [2, 7]
    assert sorted(Invitation.objects.values_list("full_name", flat=True)) == ["=1+1", PEOPLE[0][1]]


@pytest.mark.parametrize(
    "content",
    [
        "Фамилия;Имя;Отчество;Моб. тел.\rОбразцов;Пётр;;8 999 000 10 02\r",
        "LAST NAME|First name|E-mail|Mobile phone\nОбразцов|Пётр|a@example.com|9990001002",
        "sep=;\r\nФИО;Номер телефона\r\nОбразцов Пётр;+7 (999) 000-10-02",
        '"Телефон", "ФИО"\n"79990001002", "Образцов\nПётр"\n',
        "1;Образцов Пётр;8-999-000-10-02;01.02.2020",
        "Список на 25.12.2026\nОбразцов Пётр,89990001002",
        "Фамилия;Имя Отчество;Рабочий телефон;Мобильный\nОбразцов;Пётр;84951234567;89990001002",
        "Телефон\tФИО\n7,9990001002E+10\tОбразцов\xa0Пётр".encode("utf-16-be"),
        workbook({}, {"C4": "Телефон", "D4": "ФИО", "C6": 89990001002, "D6": "Образцов Пётр"}),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(content):
    assert people(read(content)) == ONE


def test_a_workbooks_rows_are_numbered_as_the_spreadsheet_shows_them():
    [row] = read(workbook({"C4": "Phone", "C6": "nonsense"}))
    assert row.row == 6


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Phone\n", "no rows"),
        ("a,b\nc,d", "No column of phone"),
        ("Телефон;ФИО;Сотрудник\n89990001001;Одно;Другое", "mean the same"),
        ("89990001001;89990001002", "which column is which"),
        ("89990001001;Образцов Пётр;Москва", "which column is which"),
        ('Phone,Name\n89990001001,"Open\n89990001002,Next\n', "Row 2 has a quotation mark"),
        ("Phone,Name\n89990001001," + "x" * 140_000, "Row 2 has a cell that is too long"),
        (bytes(range(256)) * 4, "not a spreadsheet"),
        (workbook({"A1": "89990001001"})[:900], "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000), "damaged"),
        (workbook({"A1": "89990001001"}, {"A1": "89990001002"}), "Several sheets"),
    ],
    ids=range(12),
)
def test_what_is_ambiguous_or_damaged_is_refused_with_its_cause(content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


@pytest.mark.parametrize("first", ["Иванов Иван;нет", "Иванов Иван;", ";8999000"])
def test_with_no_header_a_bad_first_row_is_reported(first):
    rows = read(f"{first}\nОбразцов Пётр;89990001002")
    assert [(row.row, bool(row.error)) for row in rows] == [(1, True), (2, False)]


def test_a_separator_inside_a_name_is_not_dropped_in_silence():
    assert "more cells" in read("Phone,Name\n89990001001,Образцов, Пётр")[0].error


def test_limits():
    rows = [f"+7999{n:07}\n" for n in range(5001)]
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(lists.LIMITS.unpacked_bytes + 1))

    assert len(read("Phone\n" + "".join(rows[1:]))) == 5000
    for content, cause in [
        ("Phone\n" + "".join(rows), "more than 5000 rows"),
        (workbook({f"A{n}": "x" for n in range(1, 6000)}), "more than 5000 rows"),
        (bytes(lists.LIMITS.file_bytes + 1), "larger than 5 MB"),
        (bomb.getvalue(), "once unpacked"),
        (workbook({"A1": "Phone", "XFD1": "stray"}), "Sheet1!XFD1 takes"),
        (workbook({"A1": "Phone", "J1048576": "stray"}), "Sheet1!J1048576 takes"),
        ("Phone" + ";x" * 1000, "past 1000 columns"),
    ]:
        with pytest.raises(TooLarge, match=cause):
            read(content)


def test_the_route_names_a_missing_file(agency, head):
    answer = Api(head).upload(f"companies/{agency.id}/agent-invitations/import", "")
    assert refused(answer)[0] == 400
    assert list(answer.json()["errors"]) == ["file"]


def test_the_template_has_headings_that_the_reader_knows():
    with pytest.raises(Refusal, match="no rows under the header"):
        read(exporters.invitation_template().read())


def test_a_pasted_list():
    rows = paste(
        "1. Образцов Пётр — 8 (999) 000-10-02\n\n+79990001003\tМайя\n"
        "89990001004, 89990001005\nКто-то\nДвое 89990001006 89990001007"
    )
    assert people(rows[:4]) == [
        *ONE,
        ("+79990001003", "Майя"),
        ("+79990001004", ""),
        ("+79990001005", ""),
    ]
    assert [(row.row, bool(row.error)) for row in rows[4:]] == [(5, True), (6, True)]


@pytest.mark.parametrize(
    "typed",
    [
        "+7 999 000-10-02",
        "8(999)0001002",
        "9990001002",
        "тел. 8 999 000 10 02",
        "\u202a+7 999 000‑10‑02\u202c",
        "79990001002.0",
    ],
)
def test_a_phone_typed_any_usual_way(typed):
    assert phones.normalise(typed) == "+79990001002"


@pytest.mark.parametrize(
    "typed",
    [
        "8 495 123-45-67",
        "999000100",
        "937 012-34-567",
        "899900010022",
        "8-999-CALL-NOW",
        "7.999E+10",
    ],
)
def test_what_is_not_surely_a_mobile_number_is_refused(typed):
    with pytest.raises(ValidationError):
        phones.normalise(typed)

"""What is read from one line or cell, before the team is looked at."""

from datetime import date

import pytest

from memberships.importing.draft import sheets_of
from memberships.lib import positions
from memberships.spreadsheets.formats.grid import as_shown
from tests.support.saved_files import FYODOR, SAMPLES, SAVED_AS, ZOYA, rows_of


@pytest.mark.parametrize(
    ("line", "name", "days"),
    [
        ("Петров Борис 89168880001 01.02.2020 - 03.04.2022", "Петров Борис", [2020, 2022]),
        ("89168880001 Петров Борис, с 01.02.2020 г. по 03.04.2022", "Петров Борис", [2020, 2022]),
        ("Петров Б.И. 89168880001 01.02.2020-03.04.2022", "Петров Б.И.", [2020, 2022]),
        ("Петров Борис 89168880001 с 01.02.2020", "Петров Борис", []),
        ("Иванов Иван, 8 916 888-00-01, офис 12, стаж 5 лет", "Иванов Иван", []),
        ("Иванов, Иван, агент, 8 916 888-00-01", "Иванов Иван", []),
        ("офис 12: 89168880001 Иванов Иван стаж 5 лет", "Иванов Иван", []),
    ],
)
def test_a_pasted_line_keeps_its_period_and_only_its_name(line, name, days):
    [row] = rows_of(line, is_pasted=True)
    read = [day.year for day in (row.first_day, row.last_day) if day]
    assert row.message == ""
    assert row.phone == "+79168880001"
    assert row.full_name == name
    assert read == days


@pytest.mark.parametrize("rest", ["01.02.2020 03.04.2022", ", уволен", "(уволен в марте)"])
def test_a_pasted_line_that_may_be_a_leavers_is_an_error(rest):
    assert rows_of(f"Петров Борис 89168880001 {rest}", is_pasted=True)[0].outcome == "Error"


def test_a_heading_that_is_merged_over_three_columns_gives_the_whole_name():
    [row] = rows_of(f"ФИО;;;Телефон\nВетлугина;Зоя;Ильинична;{ZOYA}")
    assert row.full_name == "Ветлугина Зоя Ильинична"


@pytest.mark.parametrize(
    "path", sorted(SAMPLES.glob("cells/zero-padded.*")), ids=lambda p: p.suffix
)
def test_a_personnel_number_is_read_as_its_cell_shows_it(path):
    assert [row.personnel_number for row in rows_of(path.read_bytes())] == ["00417", "00058"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("cells/dates-1904-*")), ids=lambda p: p.suffix)
def test_a_day_with_no_format_is_counted_as_its_workbook_counts(path):
    assert [row.first_day for row in rows_of(path.read_bytes())] == [date(2021, 3, 15)]


@pytest.mark.parametrize("separator", [";", ", ", "\t"])
def test_a_pasted_table_keeps_its_headings(separator):
    table = (
        "ФИО;Телефон;Дата увольнения\nЯшмин Фёдор;;03.04.2022\nПетров Борис;89995550102;04.04.2022"
    )
    rows = rows_of(table.replace(";", separator), is_pasted=True)
    assert [(row.full_name, row.card["ended_on"]) for row in rows] == [
        ("Яшмин Фёдор", "2022-04-03"),
        ("Петров Борис", "2022-04-04"),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        "Список уволенных сотрудников за 2025 год\nФИО;Телефон\n{}",
        "Уволенные сотрудники\nОрганизация: ООО Ромашка\nФИО;Телефон\n{}",
        "Уволенные сотрудники\nФИО;Телефон\nОтдел продаж\n{}",
        "ФИО;Телефон\nУволенные\nКто-то;89995550109\nконец стр. 1\n{}",
        "ФИО;Телефон;Всего\nУволенные сотрудники;;1\n{}",
        *(f"ФИО;Телефон\n{title}\n{{}}" for title in ("Уволились", "Неактивные", "Ушедшие")),
        "ФИО;Телефон;Конец\nКто-то;89995550109;\n{};03.04.2026",
        "ФИО;Телефон;Период работы\n{};01.02.2020 - 03.04.2022",
        "ФИО;Телефон;Активность\n{};Низкая",
    ],
)
def test_whatever_suggests_a_leaver_makes_an_error(lines):
    assert rows_of(lines.format(f"Яшмин Фёдор;{FYODOR}"))[-1].outcome == "Error"


@pytest.mark.parametrize(
    "lines",
    [
        "Отбор: Уволен Равно Нет\nФИО;Телефон\n{}",
        "Работающие и уволенные\nФИО;Телефон\n{}",
        "ФИО;Телефон\nУволенные\nКто-то;89995550109\nРаботающие\nОтдел продаж\n{}",
    ],
)
def test_what_names_leavers_in_vain_does_not(lines):
    assert rows_of(lines.format(f"Яшмин Фёдор;{FYODOR}"))[-1].outcome == ""


def test_a_pasted_list_has_titles_years_and_positions_too():
    pasted = "Агент, Иванов Иван, 89168880002\nСидоров Олег 89168880003, с 2020 по 2022"
    rows = rows_of(f"{pasted}\nУволенные:\nПетров Борис 89168880001", is_pasted=True)
    assert [(row.full_name, row.outcome) for row in rows] == [
        ("Иванов Иван", ""),
        ("Сидоров Олег", "Error"),
        ("", "PassedOver"),
        ("Петров Борис", "Error"),
    ]


@pytest.mark.parametrize(
    ("shown_by", "shown"),
    [
        ("00000;@", "00058"),
        ('"ЗК-"00000', "ЗК-00058"),
        (r"0000\-00000", "0000-00058"),
        ("0.00", 58),
    ],
)
def test_a_number_is_read_as_its_format_shows_it(shown_by, shown):
    assert as_shown(58, shown_by) == shown


def test_a_position_is_judged_by_whole_words():
    held = ["Руководитель группы", "Персональный консультант", "Водитель", "Менеджер по персоналу"]
    assert [positions.is_agents(each, []) for each in held] == [True, True, False, False]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("repeats/*.csv")), ids=lambda path: path.name)
def test_a_text_file_reads_the_same_however_it_was_saved(path):
    def cells(saved_as):
        [sheet] = sheets_of(SAVED_AS[saved_as](path.read_text()), is_pasted=False)
        return sheet

    assert cells("as it is") == cells("Windows") == cells("Unicode text")

import io
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import xlsxwriter
from django.core.management import CommandError, call_command
from python_calamine import CalamineWorkbook

from consumers import integrity
from consumers.crm.models import RosterEntry
from consumers.notifications.models import Notification
from memberships.backoffice.base.components import url
from memberships.models import Invitation, Membership, User
from memberships.operations import import_history
from outbox import db
from outbox.models import Message
from tests.support import servers
from tests.support.factories import AgencyFactory, UserFactory, dismiss, hire, invited
from tests.support.sign_in import signed_in

SAMPLES = Path(__file__).parents[1] / "samples" / "history"
SOUND = sorted(p.name for p in SAMPLES.iterdir() if "errors" not in p.name)


def midnight_in_moscow(year, month, day):
    return datetime.fromisoformat(f"{date(year, month, day)}T00:00+03:00").astimezone(UTC)


EXPECTED = {
    (
        "+79990001001",
        "Примерова Алёна Игоревна",
        midnight_in_moscow(2023, 2, 1),
        midnight_in_moscow(2024, 3, 15),
        "SelfLeave",
    ),
    ("+79990001001", "Примерова Алёна Игоревна", midnight_in_moscow(2025, 1, 13), None, None),
    (
        "+79990001002",
        "Образцов Пётр",
        midnight_in_moscow(2022, 11, 5),
        midnight_in_moscow(2025, 6, 30),
        "ExcludedByAgency",
    ),
    ("+79990001003", "Тестова-О'Нил Майя", midnight_in_moscow(2024, 9, 2), None, None),
}


def periods():
    columns = ("agent_user__phone", "agent_user__full_name", "joined_at", "left_at", "leave_reason")
    return set(Membership.objects.values_list(*columns))


def run(file, agency, *options):
    call_command("import_memberships", file, f"--company={agency.id}", *(options or ["--no-input"]))


@pytest.mark.parametrize("sample", SOUND)
def test_every_sample_gives_the_same_four_memberships_and_tells_nobody(agency, pipeline, sample):
    run(SAMPLES / sample, agency)
    pipeline.drain()

    assert periods() == EXPECTED
    assert RosterEntry.objects.count() == 4
    assert Notification.objects.count() == 0
    assert not any(integrity.check())


def test_a_file_of_many_chunks_gives_the_same_memberships(agency, monkeypatch):
    monkeypatch.setattr(import_history, "PEOPLE_AT_ONCE", 1)

    run(SAMPLES / SOUND[0], agency)

    assert periods() == EXPECTED


def test_the_planner_knows_of_even_a_small_import_at_once(agency):
    db.query("ANALYZE agent_memberships")

    run(SAMPLES / SOUND[0], agency)

    assert db.query("SELECT reltuples FROM pg_class WHERE relname = 'agent_memberships'") == [(4,)]


def test_every_bad_row_is_reported_at_once_and_nothing_is_imported(agency, capsys):
    with pytest.raises(CommandError, match="Bad rows: 3"):
        run(SAMPLES / "rows-with-errors.csv", agency)

    overlap, backwards, ambiguous = capsys.readouterr().err.splitlines()
    assert overlap == "Row 3: This period overlaps the one in row 2."
    assert backwards.startswith("Row 4: The period ends before it starts")
    assert ambiguous.startswith("Row 5: “03/04/2024” does not say which is the day")
    assert periods() == set()
    assert User.objects.count() == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{phone},,2020-01-01,,", "already recorded"),
        ("+79990001001,,2199-01-01,,", "in the future"),
        ("+79990001001,,31.02.2020,,", "no such date"),
        ("+79990001001,,01.02.20,,", "not a date"),
        ("+79990001001,,,,", "no start date"),
        ("+79990001001,,2020-01-01,2021-01-01,надоело", "Give the reason"),
        ("+79990001001,,2020-01-01,,SelfLeave", "no end date"),
        (
            "+79990001001,Анна,2020-01-01,2021-01-01,SelfLeave\n+79990001001,Вера,2022-01-01,,",
            "another name",
        ),
    ],
)
def test_a_bad_row_is_named(agency, agent, tmp_path, capsys, row, cause):
    (file := tmp_path / "a.csv").write_text(
        f"phone,name,joined,left,reason\n{row.format(phone=agent.phone)}"
    )
    with pytest.raises(CommandError):
        run(file, agency)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "Иванов Иван;89990001001;01.02.2020;03/04/2021",
            "Row 1: “03/04/2021” does not say which is the day",
        ),
        ("Иванов Иван;89990001001;01.02.2020;01.02.21", "Row 1: “01.02.21” is not a date"),
        (
            "Телефон;Дата приема;Примечание\n89990001001;01.02.2020;уволена с 15.03.2022",
            "Row 2: “уволена с 15.03.2022” may mean that this person has left",
        ),
        (
            "Телефон;Принят;Уволен\n89990001001;01.02.2020;#REF!",
            "Row 2: A cell shows the error #REF!",
        ),
        (
            "Телефон;Принят;Уволен\n89990001001;01.02.2020;########",
            "Row 2: A cell shows the error ########",
        ),
        (
            "ФИО;Телефон;Принят\nУволенные;;\nИванов Иван;89990001001;01.02.2020",
            "Row 3: “Уволенные” may mean that this person has left",
        ),
        (
            "Телефон;Дата приема;Статус\n89990001001;01.02.2020;Уволен",
            "Row 2: The row says that this person has left",
        ),
        (
            "Телефон;Дата приема;Расчёт\n89990001001;01.02.2020;01.02.2021",
            "Row 2: “01.02.2021” may mean that this person has left",
        ),
    ],
    ids=range(8),
)
def test_someone_who_may_have_left_is_never_imported_as_active(
    agency, tmp_path, capsys, content, cause
):
    (file := tmp_path / "a.csv").write_text(content)
    with pytest.raises(CommandError, match="Bad rows: 1"):
        run(file, agency)
    assert capsys.readouterr().err.startswith(cause)
    assert periods() == set()


def test_a_date_of_birth_is_just_another_column(agency, tmp_path, capsys):
    (file := tmp_path / "a.csv").write_text(
        "Тел.;Дата рождения;Принят\n89990001001;01.02.1985;2020/02/01"
    )
    run(file, agency)
    assert "Columns not read: Дата рождения" in capsys.readouterr().out
    assert Membership.objects.get().joined_at == midnight_in_moscow(2020, 2, 1)


def test_running_it_twice_changes_nothing_even_after_an_exit(agency):
    run(SAMPLES / "clean.csv", agency)
    dismiss(agency, User.objects.get(phone="+79990001003"))
    before = periods(), Message.objects.count()

    run(SAMPLES / "excel-ru-cp1251.csv", agency)

    assert (periods(), Message.objects.count()) == before
    ended = [(phone, reason) for phone, *_, reason in periods() - EXPECTED]
    assert len(periods()) == 4
    assert ended == [("+79990001003", "ExcludedByAgency")]


def test_it_shows_what_it_will_do_and_asks(agency, processes):
    investor = UserFactory(phone="+79990001003", user_type="Investor", full_name="An Investor")
    invited(agency, investor.phone)
    command = ["import_memberships", SAMPLES / "clean.csv", "--company", str(agency.id)]

    run(command[1], agency, "--dry-run")
    declined = processes.run(*command, typed="n\n")
    assert declined.returncode == 1
    assert periods() == set()
    for text in (
        agency.name,
        "Active memberships to add: 2",
        "+79990001003 An Investor (Investor)",
    ):
        assert text in declined.stdout

    assert "4/4" in processes.run(*command, typed="y\n").stderr
    assert User.objects.get(id=investor.id, type="Agent").company == agency
    assert Invitation.objects.get().status == "Revoked"


def test_real_date_cells_and_no_header(agency, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        row = ["Образцов Пётр", 79990001002, date(2022, 11, 5), date(2025, 6, 30), "Уволен"]
        book.add_worksheet().write_row(0, 0, row)

    run(tmp_path / "a.xlsx", agency)

    assert periods() == {period for period in EXPECTED if period[0] == "+79990001002"}


@pytest.mark.parametrize("language", ["ru", "en"])
@pytest.mark.parametrize("file_format", ["xlsx", "csv"])
def test_an_exported_roster_gives_the_same_periods_in_an_empty_installation(
    agency, head, tmp_path, file_format, language
):
    run(SAMPLES / "clean.csv", agency)
    dismiss(agency, hire(agency, full_name="=1+1"))
    hire(agency, full_name='<r>"Quoted"; -x</r>', phone="+4915112345678")
    before = periods()
    exported = signed_in(head).get(
        url("team", agency.id),
        {"export": file_format, "status": "All"},
        follow=True,
        headers={"Accept-Language": language},
    )
    (file := tmp_path / "roster").write_bytes(exported.getvalue())

    servers.empty_database()
    run(file, AgencyFactory(time_zone="Asia/Omsk"))

    assert periods() == before
    assert before > EXPECTED
    assert {(name, reason) for _, name, *_, reason in before - EXPECTED} == {
        ("=1+1", "ExcludedByAgency"),
        ('<r>"Quoted"; -x</r>', None),
    }


def test_exports_follow_the_filter_and_keep_text_as_text(agency, head, agent):
    dismiss(agency, hire(agency, full_name="=1+1", phone="+79991234567"))

    def export(path, file_format):
        return (
            signed_in(head)
            .get(path, {"export": file_format, "status": "Left"}, follow=True)
            .getvalue()
        )

    _, row = (
        CalamineWorkbook.from_filelike(io.BytesIO(export(url("team", agency.id), "xlsx")))
        .get_sheet_by_index(0)
        .to_python()
    )
    assert row[0] == "=1+1"
    assert row[1] == "+7 999 123-45-67"
    assert type(row[3]) is datetime
    assert export(url("team", agency.id), "csv").startswith(b"\xef\xbb\xbfFull name;Phone;")
    assert b"\r\n'=1+1;(+7) 999 123-45-67;" in export(url("team", agency.id), "csv")
    assert b";'=1+1 joined the agency.;'=1+1;" in export(url("audit_log", agency.id), "csv")


def test_the_command_takes_the_choices_of_the_page(agency, tmp_path, capsys):
    (file := tmp_path / "a.csv").write_text(
        "Кто;Связь;С;По;Почему\n"
        "Образцов Пётр;89990001002;11/05/22;06/30/25;Не сработались\n"
        "Итого;1;;;"
    )
    roles = ["A=full_name", "B=phone", "C=joined_at", "D=left_at", "E=reason"]
    options = ["--header-row=1", "--date-order=mdy", "--meaning=не сработались=ExcludedByAgency"]

    run(file, agency, "--no-input", *options, *(f"--column={role}" for role in roles))

    assert periods() == {period for period in EXPECTED if period[0] == "+79990001002"}
    assert "Row 3: This is a total" in capsys.readouterr().out


def test_one_day_is_a_whole_day_and_punctuation_is_no_end_date(agency, tmp_path):
    (file := tmp_path / "a.csv").write_text(
        "Телефон;Таб. №;Принят;Уволен;Причина\n"
        "89990001001;7;15 марта 2021 г.;44270;По инициативе работника\n"
        "89990001002;8;15.03.2021;  .  .  ;"
    )
    run(file, agency)

    day, still_here = Membership.objects.order_by("card__personnel_number")
    assert (day.joined_at, day.leave_reason) == (midnight_in_moscow(2021, 3, 15), "SelfLeave")
    assert (day.left_at - day.joined_at).total_seconds() == 86399
    assert still_here.status == "Active"
    assert still_here.card.personnel_number == "8"


def test_the_command_says_what_it_leaves_out(agency, tmp_path, capsys):
    (file := tmp_path / "staff.csv").write_text(
        "ФИО;Телефон;Принят;Должность;E-mail\n"
        "Орлова Анна;+79995550101;01.03.2021;Агент;anna at example.com\n"
        "Счётова Вера;+79995550102;01.03.2021;Бухгалтер;\n"
    )

    run(file, agency)

    said = capsys.readouterr().out
    assert "Row 2: “anna at example.com” is not an e-mail address, and is not kept." in said
    assert "Row 3: “Бухгалтер” is not an agent's position, so this row is left out." in said
    assert Membership.objects.get().agent_user.phone == "+79995550101"

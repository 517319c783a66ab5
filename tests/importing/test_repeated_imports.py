"""A row means the same on every pass, and a person is the same however they are retyped."""

import io
from datetime import date

import pytest
from django.core.management import CommandError, call_command
from django.utils import translation

from memberships.backoffice.base.components import url
from memberships.importing import staff_file
from memberships.importing.draft import Draft, sheets_of
from memberships.models import Card, ImportMemory, Invitation, StaffImport
from memberships.operations import invite
from memberships.spreadsheets import headings
from memberships.spreadsheets.choices import Choices, Column
from tests.support.api import Api, ok
from tests.support.factories import UserFactory, configure, dismiss, hire, invited
from tests.support.forms import Tab
from tests.support.import_pages import outcomes, previewed
from tests.support.saved_files import (
    FYODOR,
    SAMPLES,
    SAVED_AS,
    ZOYA,
    as_workbook,
    bad_rows,
    retyped,
    rows_of,
)
from tests.support.sign_in import signed_in


@pytest.fixture(params=["Windows", "XLSX"])  # A test below shows that the rest read the same.
def sample(request):
    return lambda name: SAVED_AS[request.param]((SAMPLES / "repeats" / name).read_text())


def invite_everyone(agency):
    Tab(signed_in(agency.head), url("invite_everyone", agency.id)).press()


def texted():
    return list(Invitation.objects.filter(status="Pending").values_list("phone", flat=True))


def by_api(agency, content, **options):
    route = f"companies/{agency.id}/agent-invitations/import"
    return ok(Api(agency.head).upload(route, io.BytesIO(content), **options))["rows"]


def test_a_leaver_under_a_section_is_still_one_when_the_bad_rows_come_back(agency, sample):
    (tab := previewed(agency, sample("leaver-under-a-section.csv"))).press()
    assert outcomes() == ["Invited", "PassedOver", "Error"]

    for _pass in range(2):
        (tab := previewed(agency, file := bad_rows(tab))).press()
        assert outcomes() == ["Error"]
    assert "Уволенные сотрудники" in by_api(agency, file)[0]["error"]
    assert texted() == [ZOYA]


@pytest.mark.parametrize(
    ("sheet", "lines"),
    [
        ("Уволенные", "ФИО;Телефон\nОтдел продаж\n{}"),
        ("Лист1", "Уволенные\nФИО;Телефон\n{}"),
        ("Лист1", "ФИО;Телефон\nУволенные\nОтдел А\nКто-то;89995550109\nОтдел Б\n{}"),
    ],
)
def test_a_sheet_or_an_outer_title_counts_for_every_row_under_it(agency, sheet, lines):
    tab = previewed(agency, as_workbook(lines.format(f"Яшмин Фёдор;{FYODOR}"), sheet))
    tab.press()
    previewed(agency, bad_rows(tab)).press()
    assert set(outcomes()) == {"Error"}
    assert texted() == []


def test_columns_that_were_chosen_by_hand_come_back_with_the_bad_rows(agency, sample):
    tab = previewed(agency, sample("odd-headings.csv"), header_row="1")
    assert [tab.values[f"column_{at}"] for at in range(3)] == ["full_name", "phone", "joined_at"]
    tab.press(column_3="left_at")
    tab.press(texts_agents="on")
    assert outcomes() == ["Invited", "Error"]
    ImportMemory.objects.all().delete()

    previewed(agency, retyped(bad_rows(tab), "33.04.2022", "03.04.2022")).press()

    past = Card.objects.get(ended_on__isnull=False)
    assert (past.full_name, past.phone, past.ended_on) == ("Яшмин Фёдор", FYODOR, date(2022, 4, 3))
    assert texted() == [ZOYA]


def test_the_bad_rows_keep_the_order_of_dates_and_the_office_that_were_chosen(agency):
    hire(agency, card={"office": "Юг"})
    content = "ФИО;Телефон;Принят\nЯшмин;555;03/04/2021"
    tab = previewed(agency, content, date_order="mdy", office="Юг")
    previewed(agency, retyped(bad_rows(tab), ";555;", f";{FYODOR};")).press()
    sent = Invitation.objects.get(phone=FYODOR)
    assert sent.for_card.started_on == date(2021, 3, 4)
    assert sent.office.name == "Юг"


@pytest.mark.parametrize("language", ["en", "ru"])
def test_each_columns_own_name_is_a_heading_that_is_guessed(language):
    with translation.override(language):
        guessed = {
            role: headings.role(f"{Column(role).label} (1С 8.3)") for role in staff_file.COLUMNS
        }
    assert guessed == {role: role for role in staff_file.COLUMNS}


@pytest.mark.parametrize(
    ("columns", "outcome"),
    [({2: "joined_at"}, "Error"), ({2: "skip"}, "Error"), ({2: "joined_at", 3: "other_date"}, "")],
)
def test_an_unread_later_date_is_asked_about_until_its_column_is_explained(columns, outcome):
    content = f"ФИО;Телефон;Откуда;Докуда\nЯшмин Фёдор;{FYODOR};01.02.2020;03.04.2022"
    assert [row.outcome for row in rows_of(content, columns=columns)] == [outcome]


def test_a_past_period_gains_its_phone_and_is_not_doubled(agency, sample):
    for name in ("past-first.csv", "past-again.csv", "past-first.csv"):
        previewed(agency, sample(name)).press()
    assert list(Card.objects.values_list("full_name", "phone")) == [("Яшмин Фёдор", FYODOR)]
    assert outcomes() == ["Unchanged"]


@pytest.mark.parametrize(
    ("name", "cards"),
    [("фёдор ЯШМИН", 1), ("Яшмин Ф. Л.", 1), ("Яшмин Федор Львович", 1), ("Яшмин Пётр", 2)],
)
def test_a_name_that_is_typed_another_way_is_the_same_person(agency, name, cards):
    for typed in ("Яшмин Фёдор Львович", name):
        previewed(agency, f"ФИО;Телефон;Принят;Уволен\n{typed};;01.03.2019;01.03.2020").press()
    assert Card.objects.count() == cards


@pytest.mark.parametrize("heading", ["Родился;У нас с", "Появился;Пришёл к нам", None])
def test_a_birthday_is_never_taken_for_a_first_day(sample, heading):
    [sheet] = sheets_of(sample("birth-dates.csv"), is_pasted=False)
    sheet.rows[0][1][2:] = heading.split(";") if heading else []
    draft = Draft([sheet], Choices())
    people = [row for row in draft.rows() if row.phone]
    assert [(row.first_day, row.is_leaver) for row in people] == [
        (date(2021, 3, 15), False),
        (date(2020, 2, 1), False),
    ]
    assert bool(draft.outline().doubt) == (heading != "Родился;У нас с")


def test_1cs_list_is_read_with_no_question_and_its_accountant_is_not_invited(agency, sample):
    tab = previewed(agency, sample("like-1c.csv"))
    assert "mean the same" not in tab.text
    tab.press()
    assert outcomes() == ["Invited", "Past", "Added"]
    assert Invitation.objects.get().for_card.position == "Агент"

    configure(agency, agent_positions=["агент", "бухгалтер"])
    invite_everyone(agency)
    assert texted() == [ZOYA, "+79995550103"]


def test_a_head_ticks_the_positions_that_are_agents(agency):
    previewed(
        agency, (SAMPLES / "repeats/like-1c.csv").read_bytes(), positions=["Бухгалтер"]
    ).press()
    agency.refresh_from_db()
    assert agency.agent_positions == ["Бухгалтер"]
    assert texted() == ["+79995550103"]


def test_whoever_declined_or_was_revoked_or_has_left_is_not_texted_unless_that_is_chosen(agency):
    declining, gone = UserFactory(), hire(agency)
    dismiss(agency, gone)
    content = f"Телефон\n{declining.phone}\n{ZOYA}\n{gone.phone}"
    invite.decline_invitation(actor=declining, invitation_id=invited(agency, declining.phone).id)
    ids = {"company_id": agency.id, "invitation_id": invited(agency, ZOYA).id}
    invite.revoke_invitation(actor=agency.head, **ids)

    previewed(agency, content).press()
    errors = [row["error"] for row in by_api(agency, content.encode())]

    assert outcomes() == ["Added", "Added", "PassedOver"]
    assert texted() == []
    assert [w in e for w, e in zip(["declined", "revoked", "left"], errors, strict=True)] == [
        True
    ] * 3
    by_api(agency, content.encode(), inviteAgain="true")
    assert len(texted()) == 3


def test_invitations_that_were_cancelled_with_their_import_can_be_sent_again(agency):
    previewed(agency, f"Телефон\n{ZOYA}").press()
    Tab(
        signed_in(agency.head), url("import_cancel", agency.id, StaffImport.objects.get().id)
    ).press()
    assert texted() == []
    invite_everyone(agency)
    assert texted() == [ZOYA]


def test_the_preview_says_what_becomes_of_an_open_invitation(agency):
    renamed = invited(agency, ZOYA, full_name="Ветлугна Зоя")
    invited(agency, FYODOR)
    content = f"ФИО;Телефон;Принят;Уволен\nВетлугина Зоя;{ZOYA};;\nЯшмин;{FYODOR};1.2.2020;3.4.2022"
    tab = previewed(agency, content)
    assert "Their open invitation is revoked." in tab.text
    assert "Ветлугна Зоя → Ветлугина Зоя" in tab.text
    tab.press()
    renamed.refresh_from_db()
    assert texted() == [ZOYA]
    assert renamed.full_name == "Ветлугина Зоя"
    assert renamed.version == 1

    invited(agency, FYODOR)  # knowing that he had left
    assert "an open invitation, which stays" in previewed(agency, content).press()
    assert len(texted()) == 2


EXCEL_2003 = """<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
 xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Styles>
<Style ss:ID="s"><Font ss:StrikeThrough="1"/></Style></Styles><Worksheet><Table>
<Row><Cell><Data>89995550821</Data></Cell></Row>
<Row><Cell ss:StyleID="s"><Data>89995550822</Data></Cell></Row></Table></Worksheet></Workbook>"""


@pytest.mark.parametrize(
    "content",
    [
        *(path.read_bytes() for path in sorted(SAMPLES.glob("cells/struck-row.*"))),
        EXCEL_2003.encode(),
        b"<table><tr><td>89995550821<tr><td><s>89995550822</s></table>",
        b"<style>.x{text-decoration:line-through}</style>"
        b"<table><tr><td>89995550821<tr><td class=x>89995550822</table>",
    ],
    ids=lambda content: str(len(content)),
)
def test_a_row_that_is_struck_through_is_not_invited_on_any_pass(agency, content):
    tab = previewed(agency, content)
    assert "“struck through” may mean that this person has left" in tab.text
    tab.press()
    previewed(agency, bad_rows(tab)).press()
    by_api(agency, content)
    assert texted() == ["+79995550821"]


def test_the_command_does_not_double_a_period_that_came_by_the_page(agency, tmp_path, capsys):
    previewed(agency, (SAMPLES / "repeats/past-first.csv").read_bytes()).press()
    (path := tmp_path / "staff.csv").write_text(
        f"ФИО;Телефон;Принят;Уволен;Причина\nФедор Яшмин;{FYODOR};1.3.2019;1.3.2020;по собственному"
    )
    with pytest.raises(CommandError, match="Bad rows: 1"):
        call_command("import_memberships", path, company=agency.id, no_input=True)
    assert "already on the card of Яшмин Фёдор" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Причина увольнения", "Соглашение сторон"),
        ("Дата расторжения договора", "03.04.2022"),
        ("Статус", "Договор расторгнут"),
    ],
)
def test_the_api_texts_no_leaver_whom_the_page_would_not(agency, heading, cell):
    [row] = by_api(agency, f"ФИО;Телефон;{heading}\nЯшмин Фёдор;{FYODOR};{cell}".encode())
    assert row["error"]
    assert texted() == []

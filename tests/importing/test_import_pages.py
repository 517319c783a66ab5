"""A head brings the agency's own list in, through the import page."""

from datetime import date

import pytest
import xlsxwriter
from django.db.models.functions import Now
from django.utils import timezone
from playwright.sync_api import expect

from consumers.notifications.delivery import deliver_next
from memberships import retention
from memberships.backoffice.base.components import url
from memberships.importing import imports
from memberships.models import (
    AuditEntry,
    Card,
    ImportRow,
    Invitation,
    Membership,
    StaffImport,
    User,
)
from memberships.operations import erase
from outbox.models import Message
from tests.support.browser import follow, press
from tests.support.factories import (
    OperatorFactory,
    UserFactory,
    dismiss,
    hire,
    invited,
    office_manager,
    pause,
)
from tests.support.forms import Tab
from tests.support.import_pages import HEADER, outcomes, phones, previewed
from tests.support.jobs import run_next
from tests.support.sign_in import signed_in
from tests.support.waiting import until
from tests.support.wording import home_figures


def test_five_years_from_one_untidy_workbook_after_two_have_joined(agency, browse, tmp_path):
    first, second = hire(agency, full_name="Аня"), hire(agency, full_name="Боря")
    today = timezone.localdate()
    rows = [
        ["Первая Анна", first.phone, date(2021, 3, 1), "—", "", "Центр"],
        ["Второй Борис", second.phone[1:], "01.06.2022", "", "", "Север"],
        ["Второй Борис", second.phone, "10.01.2021", "20.12.2021", "по собственному", ""],
        ["Третья Вера", "8 999 000 10 03", "5 мая 2023", "по н.в.", "", ""],
        ["Без Номера", "", date(2021, 2, 1), today, "не сработались", ""],
        ["Пятый Пётр", "8 999 000 10 05", "31.02.2021", "", "", ""],
        ["Итого", 6],
    ]
    with xlsxwriter.Workbook(
        path := tmp_path / "a.xlsx", {"default_date_format": "d.m.yy"}
    ) as book:
        book.add_worksheet("Справка").write("A1", "Вопросы в отдел кадров")
        sheet = book.add_worksheet("Люди")
        sheet.merge_range("A1:F1", "Штат агентства")
        sheet.write_row("A3", ["Кто", "Мобильный", "Дата", "", "Причина", "Филиал"])
        sheet.write_row("C4", ["приёма", "увольнения"])
        for number, row in enumerate(rows, 4):
            sheet.write_row(number, 0, row)
    page = browse(url("home", agency.id), session=signed_in(agency.head))

    follow(page, "Joining and leaving", "Import")
    page.locator("input[type=file]").set_input_files(path)
    press(page, "Check the list")
    page.get_by_label("A: Кто").select_option("Full name")
    page.get_by_label("не сработались").select_option("ExcludedByAgency")
    press(page, "Continue")
    told = "1 agent will get a card. 2 cards will be filled in. 2 past periods will be added."
    told += " 1 row is passed over. 1 row has an error."
    expect(page.locator("[aria-current=step]")).to_have_text("Preview")
    expect(page.get_by_role("button", name="Confirm the import")).to_be_in_viewport()
    page.get_by_role("checkbox", name="Text").check()
    expect(page.get_by_text(told)).to_be_visible()
    assert Card.objects.count() == 2
    assert Invitation.objects.filter(status="Pending").count() == 0
    press(page, "Confirm the import")
    expect(
        page.get_by_text("1 agent got a card, and was invited. 2 cards were filled in.")
    ).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Import: result")).to_be_visible()

    assert Invitation.objects.get(status="Pending").for_card.started_on == date(2023, 5, 5)
    assert Membership.objects.count() == 2
    assert StaffImport.objects.get().content is None
    for day, names in [
        ("2021-12-20", {"Первая Анна", "Второй Борис", "Без Номера"}),
        ("2021-12-21", {"Первая Анна", "Без Номера"}),
    ]:
        page.goto(url("team", agency.id, on=day))
        links = page.locator("#result_list tbody").get_by_role("link")
        assert set(links.all_inner_texts()) == names
    home = signed_in(agency.head).get(url("home", agency.id))
    assert home_figures(home) == [3, 0, 1]
    # Four people worked on each of the last 30 days, and one of them left today.
    assert [turnover.text for _label, turnover in home.context["figures"][3:]] == ["25%"]


def test_a_head_learns_nothing_of_a_stranger_and_a_repeat_adds_nothing(agency):
    stranger = UserFactory(full_name="Тайное Имя")
    content = (
        f"{HEADER}Иной;{stranger.phone};01.02.2020;01.02.2021;\nБез Номера;;01.02.2020;01.02.2020;"
    )
    before = User.objects.filter(id=stranger.id).values().get(), Message.objects.count()

    assert "Тайное" not in previewed(agency, content).press()
    assert outcomes() == ["Past", "Past"]
    previewed(agency, content).press()

    assert outcomes() == ["Unchanged", "Unchanged"]
    assert list(Card.objects.values_list("agent_user", "membership")) == [(None, None)] * 2
    assert (User.objects.filter(id=stranger.id).values().get(), Message.objects.count()) == before


def test_a_row_that_contradicts_the_records_or_another_row_is_an_error(agency, agent):
    dismiss(agency, gone := hire(agency))
    previewed(
        agency,
        f"{HEADER}Ушёл;{gone.phone};01.02.2020;;\n"
        "Двойной;89990001002;01.02.2020;;\nДвойной;89990001002;01.02.2020;01.02.2021;\n"
        "Непонятный;89990001003;01.02.2020;весной;",
    ).press()

    assert outcomes() == ["Error", "Error", "Past", "Error"]
    assert not Invitation.objects.filter(status="Pending").exists()


def test_only_a_head_adds_past_periods_and_can_correct_and_delete_them(agency):
    content = f"{HEADER}Без Номера;;01.02.2020;01.02.2021;"
    assert "Only a head" in previewed(agency, content, office_manager(agency)).text
    previewed(agency, content).press()
    office, card = signed_in(agency.head), Card.objects.get(membership=None)

    assert "saved" in Tab(office, url("card", agency.id, card.id)).press(full_name="С Именем")
    Tab(office, url("delete_card", agency.id, card.id)).press()

    assert not Card.objects.filter(membership=None).exists()
    assert "Именем" not in str(list(AuditEntry.objects.values_list("data")))
    assert "deleted a card that had no account" in office.get(url("audit_log", agency.id)).text


def test_a_pending_invitation_takes_the_rows_card(agency):
    sent = invited(agency, "+79990001001")
    previewed(agency, f"{HEADER};89990001001;01.02.2020;;").press()
    sent.refresh_from_db()
    assert outcomes() == ["AlreadyInvited"]
    assert sent.version == 1
    assert sent.card == {"started_on": "2020-02-01"}


def test_foreign_numbers_are_named_and_counted_before_the_button(agency):
    text = previewed(agency, "Phone\n998901234567\n87011234567\n89990001001").text
    assert "to foreign numbers: 2 (Kazakhstan, Uzbekistan)" in text


def test_no_layout_is_a_dead_end(agency):
    tab = previewed(agency, "a;b;c\n89990001001;89990001002;Майя", header_row="1")
    tab.press(column_0="skip", column_1="phone", column_2="first_name")
    tab.press()
    assert Card.objects.values_list("phone", "full_name").get() == ("+79990001002", "Майя")


def test_the_bad_rows_come_back_as_a_file_that_reads_the_same(agency):
    tab = previewed(agency, f"{HEADER}=1+1;89990001001;01.02.2020;;уволен\nДругой;89990001002;;;")
    tab.press()
    again = previewed(agency, tab.client.get(f"{tab.address}?bad=1").getvalue())
    again.press()
    assert list(
        StaffImport.objects.latest("created_at").rows.values_list("full_name", "outcome")
    ) == [("=1+1", "Error")]


def test_a_preview_that_is_out_of_date_does_nothing(agency):
    tab = previewed(agency, phones(2))
    invited(agency, "+79960000000")
    assert "Already invited: it was “0”" in tab.press()
    assert Invitation.objects.count() == 1


def test_a_large_import_goes_on_in_the_timers_from_where_it_was(agency, processes):
    tab = previewed(agency, phones(450))
    assert '<progress value="0" max="450"' in tab.press()
    run_next("ApplyImport")
    assert '<progress value="200"' in tab.client.get(tab.address).text

    processes.start("run_timers")

    until(StaffImport.objects.filter(stage="Done").exists)
    assert Invitation.objects.count() == 450
    assert set(outcomes()) == {"Invited"}


def test_an_import_stops_when_its_manager_loses_the_right(agency, monkeypatch):
    monkeypatch.setattr(imports, "ROWS_AT_ONCE", 1)
    previewed(agency, phones(2), manager := office_manager(agency)).press()
    run_next("ApplyImport")
    pause(agency, manager)
    run_next("ApplyImport")
    assert outcomes() == ["Invited", "Error"]
    assert StaffImport.objects.get().stage == "Stopped"


def test_invitations_whose_sms_has_not_gone_are_cancelled_together(agency, pipeline, sms):
    previewed(agency, phones(3)).press()
    pipeline.drain()
    deliver_next()

    cancel = url("import_cancel", agency.id, StaffImport.objects.get().id)
    assert "revoked: 2" in Tab(signed_in(agency.head), cancel).press()
    pipeline.deliver()
    assert len(sms.requests) == 1


@pytest.mark.parametrize("ending", ["discarded", "expired", "erased"])
def test_a_file_and_its_rows_are_not_kept(agency, ending):
    dismiss(agency, gone := hire(agency))
    previewed(agency, f"Phone\n{gone.phone}").press()
    tab = previewed(agency, f"Phone\n{gone.phone}")
    if ending == "discarded":
        Tab(tab.client, tab.address.replace("preview", "discard")).press()
    elif ending == "expired":
        StaffImport.objects.update(expires_at=Now())
        retention.prune()
    else:
        erase.erase_user(actor=OperatorFactory(), user_id=gone.id)

    assert not StaffImport.objects.exclude(content=None).exists()
    assert ImportRow.objects.count() == (ending == "discarded")

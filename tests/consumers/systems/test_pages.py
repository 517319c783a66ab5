"""Access, and what the pages of a person and of an exit say about accounts."""

from datetime import date, timedelta

from django.db.models import F
from django.utils import timezone
from playwright.sync_api import expect

from consumers.systems.models import Account, System
from memberships.backoffice.base.components import url
from tests.support import factories as make
from tests.support.browser import PHONE, follow, obstacles, press
from tests.support.forms import Tab
from tests.support.isolation import text_of
from tests.support.sign_in import signed_in
from tests.support.systems import bring, findings


def test_access_leads_with_former_staff_and_suggests_whose_the_rest_are(agency, zoya, crm, office):
    last = timezone.localdate(timezone=agency.zone) - timedelta(days=412)
    make.employee(
        agency,
        full_name="Яшмин Фёдор",
        phone="+79995550202",
        started_on=date(2020, 1, 1),
        ended_on=last,
    )
    bring(agency, crm, "zoya\nf;;89995550202\nz2;Зоя Ветлугина\ninfo@example.com")
    System.objects.update(checked_at=F("checked_at") - timedelta(days=32))

    page = office.get(url("access", agency.id)).text
    order = [
        "still have: 1",
        ">412<",
        "nobody&#x27;s: 2",
        "a shared one",
        "Link it",
        "Over a month ago",
        "People and",
    ]
    assert sorted(order, key=page.index) == order
    assert "Not checked for over a month: CRM." in office.get(url("home", agency.id)).text

    ticked = list(Account.objects.values_list("id", flat=True))
    for step in ("accounts_linked", "accounts_ignored"):
        office.post(url(step, agency.id), {"id": ticked})
    assert findings(agency) == {
        "zoya": "InUse",
        "f": "Former",
        "z2": "InUse",
        "info@example.com": "Ignored",
    }
    exported = text_of(office.get(url("access", agency.id), {"who": "former", "export": "csv"}))
    assert exported.splitlines()[1:] == [f"Яшмин Фёдор;;{last:%d.%m.%Y};f (Must be closed)"]


def test_an_accounts_page_finds_whose_it_is(agency, zoya, crm, office):
    vera = make.employee(agency)
    tab = Tab(office, url("outside_account", agency.id, Account.objects.get().id, q="счет"))
    tab.press(whose=vera.id)
    assert Account.objects.get().card_id == vera.id


def test_the_terminate_page_says_what_a_person_must_close(agency, zoya, crm, agent, office):
    def page(user):
        return office.get(url("terminate", agency.id, make.membership_of(user, agency).id)).text

    assert "looks after each system: CRM (zoya)." in page(zoya)
    assert "knows of no account of theirs" in page(agent)


def test_an_exit_that_lists_nothing_does_not_say_that_all_is_closed(
    agency, agent, office, pipeline
):
    ended = make.dismiss(agency, agent)
    pipeline.drain()
    page = office.get(url("exit", agency.id, ended.id)).text
    assert ("No accounts or things were listed" in page, "Exit closed" in page) == (True, False)


def test_from_a_list_of_users_to_a_closing_that_the_next_list_confirms(
    agency, zoya, browse, tmp_path
):
    def bring_list(answer):
        (path := tmp_path / "users.csv").write_text(
            f"E-mail;Мобильный;Активен\nz@example.com;{zoya.phone};{answer}"
        )
        page.locator("input[type=file]").set_input_files(path)
        press(page, "Upload and compare")

    make.give_item(agency, zoya, "Ключ")
    ended = make.dismiss(agency, zoya)
    page = browse(url("access", agency.id), session=signed_in(agency.head), **PHONE)
    follow(page, "Add a system")
    page.get_by_label("Циан").check()
    press(page, "Add")
    bring_list("Да")
    press(page, "Check the accounts")
    former = page.locator(".pin-panel", has_text="Accounts that former staff still have: 1")
    expect(former).to_contain_text("Ветлугина Зоя")
    assert obstacles(page) == []

    page.goto(exit_page := url("exit", agency.id, ended.id))
    expect(page.get_by_text("Done: 0 of 2")).to_be_visible()
    press(page, "It is closed"), press(page, "It is returned")
    expect(page.get_by_text("Done: 2 of 2")).to_be_visible()
    expect(page.get_by_text(f"By the word of {agency.head.full_name}")).to_be_visible()
    expect(page.get_by_text("No list has confirmed it yet.")).to_be_visible()

    page.goto(url("access", agency.id))
    follow(page, "Bring its list")
    bring_list("Нет")
    expect(page.get_by_text("Newly confirmed as closed: 1")).to_be_visible()
    page.goto(exit_page)
    expect(page.get_by_text("Confirmed by the list of")).to_be_visible()


def test_cutting_off_takes_two_presses_on_a_phone(agency, zoya, crm, browse):
    page = browse(url("agent", agency.id, zoya.id), session=signed_in(agency.head), **PHONE)
    expect(page.get_by_role("link", name="Cut off")).to_be_in_viewport()
    follow(page, "Cut off"), press(page, "Cut off now")
    expect(page.get_by_text("They have been cut off since")).to_be_visible()
    assert findings(agency) == {"zoya": "Former"}

import re

import pytest
from playwright.sync_api import expect

from consumers.crm.queries import executors
from memberships.backoffice.base.components import url
from memberships.importing import history_file
from memberships.models import Invitation
from memberships.operations.import_history import import_history
from tests.support.browser import LONG_NAME, PHONE, follow, obstacles, press, press_twice
from tests.support.factories import (
    PASSWORD,
    AgencyFactory,
    add_office,
    employee,
    give_item,
    hire,
    membership_of,
    open_deal,
)
from tests.support.pages import every_page, furnished
from tests.support.pipeline import emitted
from tests.support.processes import ROOT
from tests.support.second_factor import app_code
from tests.support.sign_in import signed_in

SAMPLES = ROOT / "tests" / "samples"


@pytest.fixture
def page(browse, head):
    page = browse("/admin/")
    page.get_by_label("Phone").fill(f"8{head.phone[2:]}")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_text("People on the team")).to_be_visible()
    return page


def pick(page, field, typed, name):
    page.locator(f"[name='{field}'] + .select2").click()
    page.keyboard.type(typed)
    expect(page.locator(".select2-results__option")).to_have_text([re.compile(name)])
    page.locator(".select2-results__option").click()


def test_a_manager_signs_in_and_invites(page):
    follow(page, "Invite an agent")
    page.get_by_label("Phone").fill("8 (999) 123-45-67")
    press(page, "Send the invitation")

    expect(page.locator("#result_list")).to_contain_text("Awaiting an answer")
    assert Invitation.objects.get().phone == "+79991234567"


def test_someone_is_found_from_home_and_cut_off_in_four_taps(browse, office, agency):
    thief = hire(agency, full_name="Воронов Игорь")
    hire(agency, full_name="Сорокина Анна")
    page = browse(url("home", agency.id), session=office, has_touch=True, **PHONE)

    def tap(target):
        expect(target).to_be_in_viewport()
        target.tap()

    tap(page.get_by_role("searchbox", name="Search"))
    page.keyboard.type("ворон")
    tap(page.get_by_role("link", name="Воронов Игорь"))
    tap(page.get_by_role("link", name="Cut off"))
    tap(page.get_by_role("button", name="Cut off now"))

    expect(page.get_by_role("status")).to_have_text("Воронов Игорь is cut off.")
    assert thief.pauses.get().is_cut_off


def test_people_is_dense_and_its_filters_apply_at_once(browse, office, agency):
    add_office(agency, "Северный офис")
    for n in range(22):
        about = {"position": "Агент по недвижимости", "office": "Северный офис"}
        employee(
            agency, full_name=f"Константинопольская Анна {n}", phone=f"+799912345{n:02}", **about
        )
    for size, fit in [({"width": 390, "height": 664}, 5), ({"width": 1440, "height": 900}, 20)]:
        page = browse(url("team", agency.id), session=office, locale="ru", viewport=size)
        rows = page.locator("#result_list tbody tr")
        expect(rows.nth(fit - 1)).to_be_in_viewport(ratio=1)

    page.locator("#id_q").press_sequentially("анна 21")
    expect(rows).to_have_count(1)
    expect(page.locator("#id_q")).to_be_focused()
    page.locator(".pin-tick-all").check()
    expect(rows.get_by_role("checkbox")).to_be_checked()
    page.locator("#id_q").fill("анна 2")
    expect(rows).to_have_count(4)
    expect(rows.get_by_role("checkbox", checked=True)).to_have_count(1)
    page.locator("#id_status").select_option("Paused")
    expect(rows).to_have_count(0)
    expect(page).to_have_url(re.compile("status=Paused"))


def test_the_search_and_a_persons_tabs_work_with_no_script(browse, office, agency, agent):
    open_deal(agency, agent, "Flat 12"), give_item(agency, agent, "A key")
    page = browse(url("settings", agency.id), session=office, java_script_enabled=False)

    page.get_by_role("searchbox", name="Search").fill(agent.phone)
    page.keyboard.press("Enter")
    page.get_by_role("link", name=agent.full_name).click()

    expect(page.get_by_text("A key", exact=True)).to_be_visible()
    expect(page.get_by_text("Flat 12")).to_be_hidden()
    follow(page, "Work 1")
    expect(page.get_by_text("A key", exact=True)).to_be_hidden()
    expect(page.get_by_text("Flat 12")).to_be_visible()


def test_terminating_with_a_handover(agency, page):
    leaver = hire(agency, full_name="Leaver")
    common, special = hire(agency, full_name="Общий Фёдор"), hire(agency, full_name="Особая Вера")
    first, second = open_deal(agency, leaver, "First"), open_deal(agency, leaver, "Second")

    follow(page, "People", "Leaver", "Terminate")
    press(page, "Terminate")
    expect(page.get_by_role("alert")).to_contain_text("Name who takes them over")
    pick(page, "successor", "федор", "Общий")
    page.get_by_text("Give single items").click()
    pick(page, f"to_{second.id}", special.phone, "Особая")
    press(page, "Terminate")

    expect(page.get_by_text("Leaver has been terminated.")).to_be_visible()
    assert dict(executors().values_list("process", "agent_user_id")) == {
        first.id: common.id,
        second.id: special.id,
    }
    page.go_back()
    expect(page.get_by_text("has already ended")).to_be_visible()
    expect(page.get_by_role("button", name="Terminate")).to_have_count(0)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_double_click_terminates_once_and_is_shown_as_a_success(
    browse, office, agency, agent, scripts
):
    address = url("terminate", agency.id, membership_of(agent, agency).id)
    page = browse(address, session=office)
    if not scripts:  # The page's own scripts, since the test's must still click.
        page.route("**/*.js", lambda route: route.abort())
        page.reload()

    assert press_twice(page, "Terminate") == 2

    expect(page.get_by_role("status")).to_have_text(f"{agent} has been terminated.")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert len(emitted()) == 2


def test_two_tabs(agency, head, agent, page):
    hire(other := AgencyFactory(head=head, name="Other"), full_name="Elsewhere")
    follow(page, "People")
    second = page.context.new_page()
    second.goto(url("settings", agency.id))
    third = page.context.new_page()
    third.goto(url("home", agency.id))
    third.locator(".pin-switcher summary").click()
    follow(third, other.name)

    press(page, "Find")
    expect(page.locator("#result_list td.field-name")).to_have_text([agent.full_name])

    press(third, "Sign out")
    third.get_by_label("Phone").fill(head.phone)
    third.get_by_label("Password").fill(PASSWORD)
    press(third, "Sign in")
    press(second, "Save")
    follow(second, "Open the page again")
    expect(second.get_by_label("Title")).to_have_value(agency.name)


def test_a_termination_by_keyboard_alone(browse, office, agency, agent):
    colleague, deal = hire(agency, full_name="Вера"), open_deal(agency, agent)
    page = browse(url("home", agency.id), session=office)

    def tab_to(target):
        for _ in range(60):
            page.keyboard.press("Tab")
            if target.evaluate("(each) => each === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    for name in ("People", agent.full_name, "Terminate"):
        tab_to(page.get_by_role("link", name=re.compile(f"{name}$")).first)
        with page.expect_event("load"):
            page.keyboard.press("Enter")
    tab_to(page.get_by_role("searchbox", name="Anyone else who takes it"))
    page.keyboard.type("Вера")
    expect(page.locator(".select2-results__option")).to_have_text([re.compile("Вера")])
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("button", name="Terminate"))
    page.keyboard.press("Enter")

    expect(page.get_by_text("has been terminated.")).to_be_visible()
    assert executors().get(process=deal).agent_user_id == colleague.id


def test_every_page_fits_a_small_phone_in_russian_and_is_accessible(browse, operator, pipeline):
    world, client, found = furnished(LONG_NAME, "9876543.21"), signed_in(operator), {}
    pipeline.deliver()
    page = browse("/admin/login/", session=client, locale="ru", **PHONE)
    # A page with a progress bar would reload itself while it is being checked.
    page.add_init_script("navigation.onnavigate = (event) => event.preventDefault()")
    looks = set()
    for name, address in every_page(world).items():
        answer = client.get(address)
        if answer.status_code == 200 and answer["Content-Type"].startswith("text/html"):
            page.goto(address)
            found[name] = obstacles(page, looks)
            first_row = page.locator("#result_list tbody tr").first
            if (
                first_row.count()
                and first_row.bounding_box()["y"] > PHONE["viewport"]["height"] - 80
            ):
                found[name].append("Its list begins below the first screen.")

    assert len(found) > 45
    faults = {name: each for name, each in found.items() if each}
    assert not faults, str(faults)


def test_a_date_is_typed_or_picked_and_a_secret_is_copied(browse, office, agency, agent):
    page = browse(
        url("pause", agency.id, agent.id),
        session=office,
        permissions=["clipboard-read", "clipboard-write"],
    )
    page.get_by_label("Until").press_sequentially("28.12")
    press(page, "Pause access")
    expect(page.get_by_role("alert")).to_contain_text("There is no such date.")
    press(page, "Open the calendar")
    page.locator("[type=datetime-local]").evaluate("(each) => { each.value = '2099-12-28T09:30' }")
    page.locator("[type=datetime-local]").dispatch_event("change")
    expect(page.get_by_label("Until")).to_have_value("28.12.2099 09:30")

    page.goto(url("second_factor"))
    page.get_by_label("The code from").fill(app_code(page.locator("code").inner_text()))
    assert press_twice(page, "Turn it on") == 2
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    with page.expect_download() as saved:
        follow(page, "Download")
    codes = page.evaluate("navigator.clipboard.readText()")
    assert len(codes.split()) == 10
    assert saved.value.path().read_text() == codes
    press(page, "I have saved it")
    expect(page.locator("code")).to_have_count(0)


def test_scheduling_for_a_ticked_agent_and_cancelling(agency, agent, page):
    follow(page, "People")
    page.get_by_role("checkbox", name=agent.full_name).check()
    press(page, "Terminate the selected")
    page.get_by_label("When").select_option("later")
    page.get_by_label("Date and time (Moscow)").fill("2099-03-01T18:00")
    press(page, "Terminate them all")
    expect(page.get_by_role("alert")).to_contain_text("Check the year.")
    press(page, "Terminate them all")
    expect(
        page.get_by_role("status").filter(has_text="will be terminated on 1 Mar 2099, 18:00")
    ).to_be_visible()

    page.go_back()
    expect(page.get_by_label("Date and time (Moscow)")).to_be_visible(
        visible=page.get_by_label("When").input_value() == "later"
    )
    follow(page, "People", agent.full_name, "Cancel the termination")
    press(page, "Cancel the termination")

    expect(page.get_by_text("The termination is cancelled.")).to_be_visible()
    assert membership_of(agent, agency).terminations.get().status == "Cancelled"


def test_the_roster_on_a_past_date(agency, page):
    with (SAMPLES / "history" / "clean.csv").open("rb") as file:
        import_history(company_id=agency.id, periods=history_file.read(file, agency.zone).periods)

    follow(page, "People")
    page.get_by_label("On the team on this date").fill("2024-10-01")
    press(page, "Find")

    expect(page.locator("#result_list td.field-name")).to_have_text(
        ["Тестова-О'Нил Майя", "Образцов Пётр"]
    )


def test_the_api_docs_work_offline(browse):
    page = browse("/api/docs")  # It draws only the operations that are near the screen.
    page.get_by_text("Create a lead, deal or fixation").first.click(timeout=30_000)
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()

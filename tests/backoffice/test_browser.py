import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from consumers.crm.queries import executors
from memberships.models import Invitation, Membership, User
from memberships.operations.import_history import import_history
from memberships.spreadsheets import history
from tests.factories import PASSWORD, hire, invited, membership_of, open_deal, roles_of
from tests.support.processes import ROOT
from tests.support.servers import unavailable

SAMPLES = ROOT / "tests" / "samples"
PHONE = {"viewport": {"width": 375, "height": 700}}


@pytest.fixture
def browse(processes, sms, monkeypatch):
    """Opens a path of the live server. A script error or a request to another host fails."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Neither chromium nor google-chrome is installed.")
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright keeps an event loop here.
    url, problems = processes.serve().url, []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def guard(route):
            problems.append(route.request.url)
            route.abort()

        def open_page(path, **options):
            page = browser.new_context(base_url=url, **{"locale": "en", **options}).new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.route(lambda target: not target.startswith(url), guard)
            page.goto(path)
            return page

        yield open_page
        browser.close()
    assert problems == []


@pytest.fixture
def page(browse, head):
    page = browse("/admin/")
    page.get_by_label("Phone").fill(f"8{head.phone[2:]}")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_text("Agents on the team")).to_be_visible()
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=re.compile(rf"(^|\s){name}\s*$")).first.click()


def pick(page, field, typed, name):
    page.locator(f"[name='{field}'] + .select2").click()
    page.locator(".select2-search__field").fill(typed)
    expect(page.locator(".select2-results__option")).to_have_text([re.compile(name)])
    page.locator(".select2-results__option").click()


def test_a_manager_signs_in_and_invites(page):
    follow(page, "Invite an agent")
    page.get_by_label("Phone").fill("8 (999) 123-45-67")
    press(page, "Send the invitation")

    expect(page.locator("#result_list")).to_contain_text("Awaiting an answer")
    assert Invitation.objects.get().phone == "+79991234567"


def test_terminating_with_a_handover(agency, page):
    leaver = hire(agency, full_name="Leaver")
    common, special = hire(agency, full_name="Общий Фёдор"), hire(agency, full_name="Особая Вера")
    first, second = open_deal(agency, leaver, "First"), open_deal(agency, leaver, "Second")

    follow(page, "Team", "Leaver", "Terminate")
    press(page, "Terminate")
    expect(page.get_by_role("alert")).to_contain_text("Name who takes them over")
    pick(page, "successor", "федор", "Общий")
    pick(page, f"to_{second.id}", special.phone, "Особая")
    press(page, "Terminate")

    expect(page.get_by_text("Leaver has been terminated.")).to_be_visible()
    assert dict(executors().values_list("process", "agent_user_id")) == {
        first.id: common.id,
        second.id: special.id,
    }


def test_scheduling_for_a_ticked_agent_and_cancelling(agency, agent, page):
    follow(page, "Team")
    page.get_by_role("checkbox", name=agent.full_name).check()
    press(page, "Terminate the selected agents")
    page.get_by_label("When").select_option("later")
    page.get_by_label("Date and time (Moscow)").fill("2099-03-01T18:00")
    press(page, "Terminate them all")
    expect(page.get_by_text("will be terminated on 1 Mar 2099, 18:00")).to_be_visible()

    follow(page, agent.full_name, "Cancel the termination")
    press(page, "Cancel the termination")

    expect(page.get_by_text("The termination is cancelled.")).to_be_visible()
    assert membership_of(agent, agency).terminations.get().status == "Cancelled"


def test_the_roster_on_a_past_date(agency, page):
    with (SAMPLES / "history" / "clean.csv").open("rb") as file:
        import_history(company_id=agency.id, periods=history.read(file, agency.zone).periods)

    follow(page, "Team")
    page.get_by_label("On the team on this date").fill("2024-10-01")
    press(page, "Find")

    expect(page.locator("#result_list .field-name")).to_have_text(
        ["Тестова-О'Нил Майя", "Образцов Пётр"]
    )


def test_upload_preview_and_confirm(page):
    follow(page, "Invitations", "Invite from a list or a file")
    page.locator("input[type=file]").set_input_files(
        SAMPLES / "invitations" / "rows-with-errors.csv"
    )
    press(page, "Check the list")

    expect(
        page.get_by_text("To be invited: 2. Already invited: 0. With errors: 4.")
    ).to_be_visible()
    expect(page.get_by_role("cell", name="=1+1")).to_be_visible()
    assert not Invitation.objects.exists()
    press(page, "Send the invitations")

    expect(page.get_by_text("Invited: 2.", exact=False).first).to_be_visible()
    assert Invitation.objects.count() == 2


def prove_number(browse, pipeline, sms, phone):
    pipeline.deliver()
    page = browse(re.search(r"/join$", sms.to(phone)[0])[0], locale="ru", **PHONE)
    page.get_by_label("Ваш телефон").fill(phone)
    press(page, "Получить код")
    page.get_by_label("Код из SMS").wait_for()
    page.get_by_label("Код из SMS").fill(sms.to(phone)[-1][:6])
    press(page, "Продолжить")
    page.get_by_label("Ваши фамилия и имя").fill("Новиков Илья")
    press(page, "Продолжить")
    return page


def test_a_new_number_joins_from_the_sms_on_a_phone(agency, browse, pipeline, sms):
    invited(agency, "+79991234567")
    page = prove_number(browse, pipeline, sms, "+79991234567")

    press(page, "Принять")

    expect(page.get_by_role("status")).to_have_text(f"Вы вступили в агентство «{agency.name}».")
    assert Membership.objects.get(status="Active").agent_user.full_name == "Новиков Илья"
    page.goto("/admin/")
    expect(page).to_have_url(re.compile("/admin/login/"))


def test_an_invited_office_manager_gets_the_role_and_sets_a_password(agency, browse, pipeline, sms):
    invited(agency, "+79991234567", role="agency_admin")
    page = prove_number(browse, pipeline, sms, "+79991234567")

    press(page, "Принять")
    for name in ("new_password1", "new_password2"):
        page.locator(f"[name={name}]").fill(PASSWORD)
    press(page, "Сохранить")
    page.get_by_label("Телефон").fill("+79991234567")
    page.get_by_label("Пароль").fill(PASSWORD)
    press(page, "Войти")
    press(page, "Меню")
    follow(page, "Менеджеры")

    expect(page.locator("#result_list")).to_contain_text("Новиков Илья")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert ("agency_admin", "Organization", agency.id) in roles_of(
        User.objects.get(phone="+79991234567")
    )
    assert not Membership.objects.exists()


def test_the_api_docs_work_offline(browse):
    expect(browse("/api/docs").get_by_text("Leave one agency")).to_be_visible(timeout=30_000)

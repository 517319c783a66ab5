"""The use case "an agent leaves, and keeps their metrics", on a phone."""

import re

from playwright.sync_api import expect

from consumers.crm.queries import executors
from memberships.models import Membership, User
from memberships.operations import leave
from memberships.portal.pages import url as me
from tests.support.browser import LONG_NAME, PHONE, follow, obstacles, press, press_twice
from tests.support.factories import (
    PASSWORD,
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    invited,
    open_deal,
    roles_of,
)
from tests.support.pages import furnished
from tests.support.portal_pages import every_url
from tests.support.sign_in import at_home

RUSSIAN = {"locale": "ru", **PHONE}


def prove_number(browse, pipeline, sms, phone):
    pipeline.deliver()
    page = browse(re.search(r"/join$", sms.to(phone)[0])[0], locale="ru", **PHONE)
    page.get_by_label("Ваш телефон").fill(phone)
    assert press_twice(page, "Получить код") == 2
    page.get_by_label("Код из SMS").wait_for()
    page.get_by_label("Код из SMS").fill(sms.to(phone)[-1][:6])
    assert len(sms.to(phone)) == 2  # the invitation, and one code
    assert press_twice(page, "Продолжить") == 2
    page.get_by_label("Ваши фамилия и имя").fill("Новиков Илья")
    press(page, "Продолжить")
    return page


def test_a_new_number_goes_from_the_sms_to_being_an_independent_agent(
    agency, browse, pipeline, sms
):
    invited(agency, "+79991234567")
    page = prove_number(browse, pipeline, sms, "+79991234567")

    assert press_twice(page, "Принять") == 2

    expect(page.get_by_role("status")).to_have_text(f"Вы вступили в агентство «{agency.name}».")
    assert Membership.objects.get(status="Active").agent_user.full_name == "Новиков Илья"
    expect(page).to_have_url(re.compile("/me/$"))

    follow(page, "Страница агентства", "Уволиться из агентства")
    expect(page.get_by_text("Что останется вашим")).to_be_visible()
    assert press_twice(page, "Уволиться сейчас") == 2
    expect(page.get_by_role("heading", name="Независимый агент")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.go_back()
    expect(page.get_by_role("status")).to_have_text("Вы больше не работаете в этом агентстве.")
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
    page.get_by_text("Меню").click()
    follow(page, "Настройки", "Менеджеры")

    expect(page.locator("#result_list")).to_contain_text("Новиков Илья")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert ("agency_admin", "Organization", agency.id) in roles_of(
        User.objects.get(phone="+79991234567")
    )
    assert not Membership.objects.exists()


def test_leaving_with_live_work_and_no_javascript(browse, agency, agent):
    colleague, deal = hire(agency, full_name="Вера"), open_deal(agency, agent)
    page = browse("/me/", session=at_home(agent), java_script_enabled=False, **RUSSIAN)

    follow(page, "Страница агентства", "Уволиться из агентства")
    press(page, "Уволиться сейчас")
    expect(page.get_by_role("alert")).to_contain_text("Выберите, кто примет")
    page.get_by_role("checkbox", name="Вера").check()
    press(page, "Уволиться сейчас")

    expect(page.get_by_role("heading", name="Независимый агент")).to_be_visible()
    assert executors().get(process=deal).agent_user_id == colleague.id


def test_a_termination_wins_the_race_and_the_agent_becomes_an_investor_and_back(
    browse, agency, agent
):
    page = browse(me("leave", agency.id), session=at_home(agent), **RUSSIAN)

    dismiss(agency, agent)
    press(page, "Уволиться сейчас")
    expect(page.get_by_role("status")).to_have_text("Вы больше не работаете в этом агентстве.")
    follow(page, "Назад")
    expect(page.get_by_role("heading", name="Независимый агент")).to_be_visible()

    follow(page, "Профиль", "Стать инвестором")
    press(page, "Стать инвестором")
    expect(page.get_by_role("heading", name="Инвестор")).to_be_visible()
    follow(page, "Стать агентом")
    press(page, "Стать агентом")
    expect(page.get_by_role("heading", name="Независимый агент")).to_be_visible()


def test_every_page_fits_and_is_accessible_and_the_record_prints_on_one(browse, pipeline, sms):
    world = furnished(LONG_NAME, "9876543.21")
    for _ in range(12):
        leave.leave_agency(actor=hire(other := AgencyFactory(), world.agent), company_id=other.id)
    offer = invited(AgencyFactory(name=LONG_NAME), world.agent.phone)
    pipeline.drain()
    client, page = at_home(world.agent), browse("/me/", **RUSSIAN)
    found = {"phone": obstacles(page)}
    page.get_by_label("Ваш телефон").fill("+79991234567")
    press(page, "Получить код")
    found["code"] = obstacles(page)
    client.post(me("phone"), {"phone": "+79991234568"})
    page = browse("/me/", session=client, **RUSSIAN)
    for name, address in (every_url(world.agency) | {"decline": me("decline", offer.id)}).items():
        if name != "data" and client.get(address).status_code == 200:
            page.goto(address)
            found[f"{name} page"] = obstacles(page)

    free = at_home(UserFactory(full_name=LONG_NAME))
    erasing = browse(me("erase"), session=free, **RUSSIAN)
    found["erasure"] = obstacles(erasing)
    press(erasing, "Получить код")
    found["erasure's code"] = obstacles(erasing)

    assert erasing.url.endswith(me("confirm_erasure"))
    assert len(found) > 12
    assert {name: each for name, each in found.items() if each} == {}
    page.goto(me("record"))
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1

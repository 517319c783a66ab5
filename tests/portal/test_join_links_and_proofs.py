import re
from datetime import timedelta

from django.db.models.functions import Now
from django.test import Client
from playwright.sync_api import expect

from memberships.backoffice.base.components import url
from memberships.models import (
    Card,
    Consent,
    JoinLink,
    JoinRequest,
    Proof,
    ScheduledTermination,
    User,
)
from memberships.operations import accounts
from memberships.portal.pages import url as me
from tests.support.browser import PHONE, follow, obstacles, press, press_twice
from tests.support.factories import (
    UserFactory,
    add_office,
    asked,
    dismiss,
    hire,
    invited,
    join_link,
    pause,
    proof_of,
    reach_the_moment,
    resume,
    schedule,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.sign_in import at_home, code_for, signed_in

NEW = "+79991234567"


def test_from_the_agencys_link_to_a_proof_that_says_yes_and_then_no(
    agency, head, operator, browse, sms
):
    """No worker runs."""
    office = browse(url("join_requests", agency.id), session=signed_in(head))
    follow(office, "Make a join link")
    press(office, "Make a join link")
    office.emulate_media(media="print")
    expect(office.get_by_role("img", name="QR code")).to_be_visible()
    assert office.pdf(format="A4").count(b"/Type /Page\n") == 1
    address = office.locator(".pin-poster small").inner_text()
    office.emulate_media(media="screen")

    phone = browse(address, locale="ru", **PHONE)
    expect(phone.get_by_role("heading")).to_have_text(f"Заявка в агентство «{agency}»")
    phone.get_by_label("Ваш телефон").fill(NEW)
    press(phone, "Получить код")
    phone.get_by_label("Код из SMS").wait_for()
    phone.get_by_label("Код из SMS").fill(code_for(sms, NEW))
    press(phone, "Продолжить")
    phone.get_by_label("Ваши фамилия и имя").fill("Новиков Илья")
    assert press_twice(phone, "Подать заявку") == 2
    expect(phone.get_by_role("status")).to_have_text("Заявка отправлена.")

    office.goto(url("home", agency.id))
    follow(office, "await your answer: 1", "Approve")
    press(office, "Approve")
    expect(office.get_by_role("status")).to_have_text("Новиков Илья is on the team.")

    phone.reload()
    follow(phone, "что я здесь работаю")
    press(phone, "Создать ссылку")
    address = phone.get_by_label("Ссылка для отправки").input_value()
    follow(phone, "на весь экран")
    expect(phone.get_by_role("heading")).to_have_text("Отсканируйте для проверки")
    assert phone.get_by_role("img", name="QR-код").bounding_box()["width"] == 320

    client, agent = (
        browse(address, locale="ru", java_script_enabled=False, **PHONE),
        User.objects.get(phone=NEW),
    )

    def verdict():
        client.reload()
        return client.locator(".verdict").inner_text().split()[1]

    ids = {"actor": operator, "user_id": agent.id}
    verdicts = [verdict()]
    for step in (
        lambda: pause(agency, agent),
        lambda: resume(agency, agent),
        lambda: (schedule(agency, agent), reach_the_moment()),
        lambda: ScheduledTermination.objects.update(effective_at=Now() + timedelta(days=1)),
        lambda: accounts.block_user(**ids),
        lambda: accounts.unblock_user(**ids),
        lambda: dismiss(agency, agent),
    ):
        step()
        verdicts.append(verdict())
    assert verdicts == ["Да.", "Нет."] * 4
    assert client.context.cookies() == []
    assert Proof.objects.get().times_opened == 9


def test_the_public_page_fits_a_phone_and_is_accessible(agency, agent, browse):
    win_deal(agency, agent)
    made = [
        proof_of(agent, agency),
        proof_of(agent, statistics=True),
        proof_of(gone := hire(agency), agency),
    ]
    dismiss(agency, gone)
    page = browse("/healthz", locale="ru", **PHONE)
    for token in [*(each.token for each in made), "missing"]:
        page.goto(f"/proof/{token}")
        assert obstacles(page) == []


def test_someone_with_a_name_asks_by_one_press_and_can_withdraw(agency, settings):
    settings.PIN_PRIVACY_URL = "https://example.com/privacy"
    address, client = join_link(agency).url, at_home(UserFactory())
    tab = Tab(client, address)
    assert not JoinRequest.objects.exists()

    assert "It awaits an answer" in tab.press()
    assert Consent.objects.count() == 1
    assert "already asked" in client.get(address).text
    withdrawn = client.post(me("withdraw_request", JoinRequest.objects.get().id), follow=True)
    assert "is withdrawn" in withdrawn.text
    assert "It awaits" not in withdrawn.text


def test_a_link_that_is_no_use_says_so_before_any_code(agency, head, agent, sms):
    link = join_link(agency)
    dismiss(agency, agent)
    assert "You can ask this agency again after" in at_home(agent).get(link.url).text

    Tab(signed_in(head), url("revoke_join_link", agency.id, link.id)).press()
    page = Client().post(link.url, {"step": "phone", "phone": NEW})
    assert page.status_code == 404
    assert "no longer works" in page.text
    assert sms.requests == []


def test_the_sign_in_by_a_link_has_the_usual_limits(agency, lower, sms):
    lower("CODES_PER_CLIENT", 0)
    page = Client().post(join_link(agency).url, {"step": "phone", "phone": NEW})
    assert "Too many attempts" in page.text
    assert sms.requests == []


def test_approving_shows_the_past_and_fills_the_card(agency, head):
    add_office(agency, "North")
    former = hire(agency, card={"office": "North", "personnel_number": "007"})
    dismiss(agency, former, by_agreement=True)
    request = asked(agency, former)
    invited(agency, former.phone)
    tab = Tab(signed_in(head), url("approve_request", agency.id, request.id))
    assert re.search(r"Left by agreement</span> \d+ \w+ \d+ – \d+ \w+ \d+", tab.text)
    assert "This takes the place of their invitation" in tab.text

    accounts.change_profile(actor=former, full_name="Another Name")
    assert "so nothing was done" in tab.press()
    assert "Ann is on the team." in tab.press(full_name="Ann", position="Agent")

    card = Card.objects.get(listed_until=None)
    assert (card.office_name, card.personnel_number, card.position) == ("North", "007", "Agent")


def test_a_declined_person_reads_that_on_home(agency, head):
    request = asked(agency)
    Tab(signed_in(head), url("decline_request", agency.id, request.id)).press()
    assert "<p>Declined.</p>" in at_home(request.user).get(me("home")).text


def test_a_link_for_an_office(agency, head):
    north = add_office(agency, "North")
    poster = Tab(signed_in(head), url("new_join_link", agency.id)).press(office="North")
    assert "Office: North" in poster
    assert JoinLink.objects.get().office == north


def test_the_preview_is_the_page_and_is_not_counted(agency, agent):
    def shown(text):
        return re.search(r"<h2>Record of work.*?represent now\.", text, re.DOTALL)[0]

    win_deal(agency, agent)
    for query in ("", "?statistics=1"):
        preview = (tab := Tab(at_home(agent), me("prove_record") + query)).text
        assert "Times opened: 0." in tab.press()
        proof = Proof.objects.get()
        assert shown(preview) == shown(tab.text) == shown(Client().get(proof.url).text)
        assert ("Deals won" in preview) == bool(query)
        assert "Times opened: 1." in tab.client.get(me("proofs")).text
        assert "is revoked" in Tab(tab.client, me("revoke_proof", proof.id)).press()

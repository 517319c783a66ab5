"""What a page says has happened, or will, is so."""

import re
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.test import Client
from django.utils import timezone

from consumers.crm import operations as crm
from consumers.rewards.backoffice.fields import AmountField
from consumers.webhooks import operations as webhooks
from consumers.webhooks import topics
from memberships.auth import agency_keys, second_factor
from memberships.auth.backends import SESSION_BACKEND
from memberships.backoffice.base.components import url
from memberships.backoffice.base.dates import MomentField, PaperDateField
from memberships.backoffice.base.forms import NoteField
from memberships.models import AuditEntry, Company
from memberships.operations import accounts
from memberships.operations.handover import Handover
from memberships.operations.invite import decline_invitation
from memberships.portal.pages import url as me
from outbox.models import Message
from tests.support.api import Api, ok
from tests.support.factories import (
    UserFactory,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    pause,
    write_card,
)
from tests.support.forms import Tab, secret_on
from tests.support.import_pages import previewed
from tests.support.pages import every_page, furnished
from tests.support.pipeline import MEMBERSHIPS
from tests.support.second_factor import enrolled, sign_in
from tests.support.sign_in import at_home, code_for, confirm, signed_in, with_password


def test_lifting_a_lock_out_lifts_the_second_factors_too(head, operator):
    code, _recovery = enrolled(head)
    assert [sign_in(head, otp="000000").status_code for _ in range(6)][-1] == 429
    Tab(signed_in(operator), url("lift_lockout", head.id)).press()
    ok(sign_in(head, otp=code()))


def test_an_empty_title_is_refused(office, agency):
    assert "needs a title" in Tab(office, url("settings", agency.id)).press(
        name=" ", open_enrollment="on"
    )
    assert Company.objects.values_list("name", "open_enrollment").get() == (agency.name, False)


def test_reassigning_to_the_present_executor_says_so(office, agency, head, agent):
    theirs, other = open_deal(agency, agent), open_deal(agency, head)
    said = Tab(office, url("reassign", agency.id, theirs.id)).press(user_id=agent.id)
    assert "its Executor already" in said
    both = f"{url('reassign_many', agency.id)}?id={theirs.id}&id={other.id}"
    said = Tab(office, both).press(user_id=agent.id)
    assert "Reassigned: 1." in said
    assert "Already theirs, and left so: 1." in said


def test_a_blocked_person_is_told_so_only_after_proving_who_they_are(agent, operator, sms):
    accounts.block_user(actor=operator, user_id=agent.id)
    Api().post("auth/code", {"phone": agent.phone})

    right = [with_password(agent), confirm(code_for(sms, agent.phone), agent.phone)]
    wrong = [with_password(agent, "no"), confirm("000", agent.phone)]

    assert {(each.status_code, each.json()["detail"]) for each in right} == {
        (401, "Your account is blocked.")
    }
    assert not any("blocked" in each.text for each in wrong)


def test_every_note_says_who_can_read_it(pipeline):
    world, notes = furnished("Marker"), {}
    pipeline.drain()
    client = signed_in(world.agency.head)
    for name, address in every_page(world).items():
        page = client.get(address)
        form = (getattr(page, "context_data", None) or {}).get("form")
        if form and "note" in form.fields:
            is_said = "the agent can download it" in page.text
            notes[name] = isinstance(form.fields["note"], NoteField) and is_said

    assert notes.keys() >= {"pause", "terminate", "terminate_many", "card", "adjust"}
    assert all(notes.values())


def test_a_reinstatement_says_what_comes_back_before_and_after(office, agency, head, agent):
    moved_on, _stays = open_deal(agency, agent), open_deal(agency, agent)
    dismiss(agency, agent, handover=Handover(head.id))
    crm.assign_executor(actor=head, seen=moved_on, user_id=hire(agency).id)
    before = "Work that would come back now: 1 of 2. The rest was closed"
    after = "Work that came back with the reinstatement: 1 of 2. The rest was closed"

    tab = Tab(office, url("reinstate", agency.id, agent.id))
    assert before in tab.text
    assert "The offer to reinstate them awaits their answer" in tab.press()
    home = Tab(at_home(agent), "/me/")
    assert before in home.text

    accepted = home.client.post(me("answer"), home.values | {"answer": "accept"}, follow=True)
    assert after in accepted.text
    assert after in office.get(url("agent", agency.id, agent.id)).text


def test_the_log_names_each_setting_and_is_filtered_by_keys_and_webhooks(office, agency, head):
    Tab(office, url("settings", agency.id)).press(time_zone="Asia/Omsk", open_enrollment="on")
    agency_keys.issue(actor=head, company_id=agency.id, name="1C", can_write=False)
    webhooks.add(actor=head, company_id=agency.id, url="https://example.com/", wanted=[MEMBERSHIPS])

    def newest(topic):
        return (
            office.get(url("audit_log", agency.id, topic=topic)).context["cl"].result_list[0].text
        )

    assert newest("company").endswith(
        "Time zone: Moscow, UTC+3 → Omsk, UTC+6. Open enrolment: off → on."
    )
    assert newest("key") == f"{head} made the key “1C”."
    assert newest("webhook") == f"{head} added a webhook to example.com."


def test_a_head_is_told_of_a_declined_invitation(agency, head, pipeline, sms):
    accounts.change_profile(actor=(invitee := UserFactory(phone="+79991234567")), full_name="Тайна")
    decline_invitation(
        actor=invitee, invitation_id=invited(agency, invitee.phone, full_name="Вера").id
    )
    pipeline.deliver()

    [told] = Api(head).results("me/notifications")
    assert told["text"] == f"Вера +7 999 123-45-67 has declined the invitation to {agency.name}."
    assert sms.requests == []


def test_a_shared_personnel_number_is_warned_of(office, agency, agent):
    write_card(agency, hire(agency, full_name="Первая"), personnel_number="7")
    write_card(agency, gone := hire(agency), personnel_number="7")
    dismiss(agency, gone)
    tab = Tab(office, url("card", agency.id, membership_of(agent, agency).card.id))

    said = tab.press(personnel_number="7")

    assert tab.page.context["warnings"] == ["Первая has the personnel number 7 too."]
    assert "pin-message error" not in said
    assert "The card is saved." in tab.press()
    listed = previewed(agency, "Phone;Name;Personnel number\n89990001001;А;8\n89990001002;Б;8").text
    assert "Б has the personnel number 8 too." in listed


def test_recovery_codes_are_counted_warned_of_and_renewed(agency, head):
    office_manager(agency)
    _code, recovery = enrolled(head)
    office = signed_in(head)
    for code in recovery[:7]:
        second_factor.check(head, code)
    assert "Recovery codes left: 3." in office.get(url("second_factor")).text
    assert "running out" not in office.get(url("home", agency.id)).text
    second_factor.check(head, recovery[7])
    assert "running out" in office.get(url("home", agency.id)).text

    [fresh] = secret_on(Tab(office, url("recovery_codes")).press(otp=recovery[8]))

    assert len(fresh.split()) == 10
    assert second_factor.recovery_codes_left(head) == 10
    assert [sign_in(head, otp=each).status_code for each in (recovery[9], fresh.split()[0])] == [
        401,
        200,
    ]
    marks = re.findall(r">(Set up|Not set up)<", office.get(url("managers", agency.id)).text)
    assert marks == ["Set up", "Not set up"]


def test_every_topic_has_words():
    assert [each for each in topics.offered(to_agency=False) if topics.in_words(each) == each] == []


def test_both_sites_carry_the_operators_name_and_mark(settings):
    settings.PIN_SITE_NAME, settings.PIN_LOGO_URL = "Дом <и> К", "https://example.com/mark.png"
    for address in ("/admin/login/", "/me/", "/join", "/nowhere"):
        text = Client().get(address).text
        assert '<img src="https://example.com/mark.png"' in text
        assert "<strong>Дом &lt;и&gt; К</strong>" in text
        assert "PIN" not in text


def test_a_pauses_note_changes_quietly_and_a_new_end_is_logged_as_a_change(office, agency, agent):
    pause(agency, agent, note="Отпуск")
    told, address = Message.objects.count(), url("change_pause", agency.id, agent.id)
    Tab(office, address).press(note="")
    assert agent.pauses.get().note == ""
    assert Message.objects.count() == told
    Tab(office, address).press(until=timezone.localdate() + timedelta(days=9))
    logged = AuditEntry.objects.filter(action__startswith="pause").order_by("id")
    assert [e.action for e in logged] == [
        "pause.started",
        "pause.note_changed",
        "pause.end_changed",
    ]


def test_a_reinstatement_warns_of_a_personnel_number_that_is_taken(office, agency, agent):
    write_card(agency, agent, personnel_number="А7")
    dismiss(agency, agent)
    hire(agency, card={"personnel_number": "а7"})
    assert "personnel number А7 too" in office.get(url("reinstate", agency.id, agent.id)).text


def test_a_revoked_keys_secret_leaves_the_page(office, agency):
    assert "pin_key_" in Tab(office, url("new_key", agency.id)).press(name="1C")
    assert "pin_key_" not in Tab(office, url("revoke_key", agency.id, agency.keys.get().pk)).press()


def test_someone_who_goes_before_their_first_day_did_not_join_after_leaving(agency):
    agent = hire(agency, card={"started_on": timezone.localdate() + timedelta(days=20)})
    dismiss(agency, agent)
    card = agent.cards.get()
    assert (card.started_on, card.listed_from) == (None, card.membership.joined_at)


def test_a_second_tabs_sign_in_form_leads_to_where_it_began(head, agency):
    client, wanted = Client(enforce_csrf_checks=True), url("team", agency.id)
    client.force_login(head, SESSION_BACKEND)
    assert client.post(url("login", next=wanted), {"username": head.phone})["Location"] == wanted


@pytest.mark.parametrize(
    ("field", "typed"),
    [
        (PaperDateField(), "15.03.20"),
        (MomentField(), "28.12.2027 1:3"),
        *((AmountField(""), typed) for typed in ("1e3", "1_0", "1 2 3")),
    ],
)
def test_what_is_half_typed_or_odd_is_refused(field, typed):
    with pytest.raises(ValidationError):
        field.clean(typed)


def test_a_rejoin_with_a_personnel_number_that_is_taken_is_warned_of(office, agency, agent):
    write_card(agency, agent, personnel_number="7")
    dismiss(agency, agent)
    hire(agency, card={"personnel_number": "7"}, full_name="Вторая")
    warning = "Вторая has the personnel number 7 too."

    assert warning in Tab(office, url("invite", agency.id)).press(phone=agent.phone)
    assert warning in office.get(url("agent", agency.id, hire(agency, agent).id)).text


def test_messages_carry_the_sites_name(settings, sms, agent):
    settings.PIN_SITE_NAME = "Дом"
    Api().post("auth/code", {"phone": agent.phone})
    assert sms.to(agent.phone)[0][6:] == " — ваш код для входа в Дом. Никому его не сообщайте."


def test_a_leavers_status_in_russian_is_not_worded_as_a_reason(agency, head, agent):
    dismiss(agency, agent)
    page = signed_in(head, headers={"Accept-Language": "ru"}).get(url("agent", agency.id, agent.id))
    assert ">Уволен(а)<" in page.text

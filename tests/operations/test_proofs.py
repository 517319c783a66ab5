import re
from datetime import date

import pytest
from django.test import Client
from django.utils.html import strip_tags

from memberships.backoffice.base.components import url
from memberships.models import Proof
from memberships.operations import accounts, companies, join, leave, proofs
from memberships.operations.erase import erase_user
from memberships.restore.confirmation import await_confirmation, end_bearers
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    bring_back,
    dismiss,
    give_notice,
    hire,
    invited,
    pause,
    proof_of,
    reach_the_moment,
    resume,
    schedule,
    win_deal,
    write_card,
)
from tests.support.forms import Tab
from tests.support.sign_in import signed_in

CHECKED = r" Checked on \d+ \w+ \d{4},? \d\d:\d\d \(.*Moscow.*\)\. Русский ?English$"


def words(address):
    """All that the page says, but the time of the check."""
    page = Client().get(address)
    text = " ".join(strip_tags(page.text.partition("<main>")[2].replace("><", "> <")).split())
    said, count = re.subn(CHECKED, "", text.removeprefix("Proof "))
    assert page.status_code == 200, text
    assert count == 1, text
    return said


def no(agency):
    return f"✕ No. The owner of this link does not represent {agency} now."


def test_a_current_proof_shows_the_card_and_nothing_more(agency):
    card = {"office": "North", "full_name": "Ann <b>Lee</b>", "started_on": date(2020, 2, 1)}
    agent = hire(agency, card=card | {"note": "Secret"}, phone="+79991234567")
    made = ok(Api(agent).post("me/proofs", {"shows": "Current"}), 201)

    assert words(made["url"]) == (
        f"✓ Yes. The owner of this link represents {agency} now. Name Ann &lt;b&gt;Lee&lt;/b&gt; "
        f"Agency {agency} Office North Works there since 1 Feb 2020 Phone ends in 4567 "
        "Compare the name and the phone with those of the person whom you are dealing with."
    )
    assert len(made["url"].removeprefix("http://127.0.0.1/proof/")) == 22


@pytest.mark.parametrize("cause", ["pause", "moment", "notice", "block", "exit", "suspension"])
def test_whatever_the_cause_it_says_the_same_no(agency, agent, operator, cause):
    address = proof_of(agent, agency).url
    hire(AgencyFactory(), agent)
    (give_notice if cause == "notice" else schedule)(agency, agent)
    assert words(address).startswith("✓ Yes.")
    {
        "pause": lambda: pause(agency, agent),
        "moment": reach_the_moment,
        "notice": reach_the_moment,
        "block": lambda: accounts.block_user(actor=operator, user_id=agent.id),
        "exit": lambda: dismiss(agency, agent),
        "suspension": lambda: companies.suspend_company(actor=operator, company_id=agency.id),
    }[cause]()
    assert words(address) == no(agency)


def test_a_resume_revives_it_and_a_rejoin_does_not(agency, agent):
    address = proof_of(agent, agency).url
    pause(agency, agent)
    resume(agency, agent)
    assert words(address).startswith("✓ Yes.")
    leave.leave_agency(actor=agent)
    hire(agency, agent)
    assert words(address) == no(agency)


def test_under_open_enrolment_a_manager_must_have_set_the_name():
    agency, stranger = AgencyFactory(open_enrollment=True), UserFactory(full_name="A Famous Agent")
    join.become_agent(actor=stranger, company_id=agency.id)
    asked = Api(stranger).post("me/proofs", {"shows": "Current", "companyId": agency.id})
    assert refused(asked) == (409, "IDENTITY_CARD_NAME_NOT_SET")

    Tab(signed_in(agency.head), url("card", agency.id, stranger.cards.get().id)).press(
        confirms_name="on"
    )
    accounts.change_profile(actor=stranger, full_name="Another")
    assert "Name A Famous Agent" in words(address := proof_of(stranger, agency).url)
    write_card(agency, stranger, full_name="")
    assert words(address) == no(agency)


def test_a_record_has_dates_and_chosen_statistics_and_no_reason_client_or_money(agency, pipeline):
    agent, today = hire(agency, full_name="Ann"), f"{db.now().astimezone(agency.zone):%-d %b %Y}"
    win_deal(agency, agent, "4321.00", "Client")
    dismiss(agency, agent, note="Secret")
    mistaken, overdue, present = AgencyFactory.create_batch(3)
    dismiss(mistaken, hire(mistaken, agent))
    write_card(mistaken, agent, is_mistake=True)
    schedule(overdue, hire(overdue, agent))
    reach_the_moment()
    schedule(present, hire(present, agent))
    pipeline.drain()

    plain, full = (words(proof_of(agent, statistics=each).url) for each in (False, True))

    assert plain.partition(" The dates come from")[0] == (
        f"Record of work: Ann Agencies Agency Joined Left {present} {today} — "
        f"{overdue} {today} {today} {agency} {today} {today}"
    )
    statistics = " Work in all agencies Leads Deals Deals won Fixations 0 1 1 0"
    assert statistics in full
    assert full.replace(statistics, "") == plain


def test_the_page_is_private_counted_and_limited(agent, lower):
    address, client = proof_of(agent).url, Client(headers={"Accept-Language": "ru"})
    lower("PROOFS_PER_CLIENT", 4)
    pages = [client.get(address), client.get(f"{address}?lang=en"), client.head(address)]
    pages += [client.get(f"{address}x"), client.get(address)]

    assert [(page.status_code, page["Content-Language"]) for page in pages] == [
        (200, "ru"),
        (200, "en"),
        (200, "ru"),
        (404, "ru"),
        (429, "ru"),
    ]
    for page in pages:
        assert (page["Referrer-Policy"], page.cookies) == ("no-referrer", {})
        assert "no-store" in page["Cache-Control"]
        assert "noindex" in page["X-Robots-Tag"]
        assert "<script" not in page.text
    assert int(pages[-1]["Retry-After"]) <= 60
    assert Client(REMOTE_ADDR="192.0.2.1").get(address).status_code == 200
    assert Api(agent).results("me/proofs")[0]["timesOpened"] == 3


def test_a_revocation_an_erasure_and_a_restore_each_give_404(agency, agent, operator):
    revoked, erased, restored = proof_of(agent), proof_of(UserFactory()), proof_of(agent, agency)
    assert [each["shows"] for each in ok(Api(agent).get("me/data"))["proofs"]] == [
        "Record",
        "Current",
    ]

    ok(Api(agent).call("DELETE", f"me/proofs/{revoked.id}"), 204)
    erase_user(actor=operator, user_id=erased.user_id)
    assert [Client().get(each.url).status_code for each in (revoked, erased, restored)] == [
        404,
        404,
        200,
    ]

    with db.worker_transaction():
        end_bearers(db.now())
        await_confirmation(db.now(), db.now())
    assert Client().get(restored.url).status_code == 404
    agent.refresh_from_db()
    assert (
        refused(Api(agent).post("me/proofs", {"shows": "Current"}))[1]
        == "IDENTITY_RESTORE_UNCONFIRMED"
    )


def test_what_cannot_be_made(agency, head, agent, monkeypatch):
    def status(user, **body):
        return Api(user).post("me/proofs", body).status_code

    assert status(agent, shows="Current", statistics=True) == 400
    assert status(agent, shows="Record", companyId=agency.id) == 400
    assert status(agent, shows="Current", companyId=AgencyFactory().id) == 404
    assert status(head, shows="Current", companyId=agency.id) == 404
    assert status(UserFactory(full_name=""), shows="Record") == 400
    monkeypatch.setattr(proofs, "MOST_PROOFS", 1)
    assert [status(agent, shows="Record") for _ in range(2)] == [201, 400]
    assert Proof.objects.count() == 1


@pytest.mark.parametrize(("invited_as", "shown"), [("Ann Lee", "Ann Lee"), ("", "Annie")])
def test_a_proof_shows_only_a_name_that_the_agency_has_seen(agency, head, invited_as, shown):
    agent = UserFactory(full_name="Annie")
    sent = invited(agency, agent.phone, full_name=invited_as)
    card = join.accept_invitation(actor=agent, invitation_id=sent.id).card
    current, record = proof_of(agent, agency).url, proof_of(agent).url

    accounts.change_profile(actor=agent, full_name=head.full_name)
    assert f"Name {shown} " in words(current)
    assert f"work: {shown} " in words(record)

    tab = Tab(signed_in(head), url("card", agency.id, card.id))
    assert f"They call themselves {head.full_name}. Their proofs show {shown}." in tab.text
    tab.press(position="Broker")
    assert f"Name {shown} " in words(current)

    for typed in ("Ann Smith", ""):  # Clearing it confirms no other.
        Tab(signed_in(head), url("card", agency.id, card.id)).press(full_name=typed)
        assert "Name Ann Smith " in words(current)

    Tab(signed_in(head), url("card", agency.id, card.id)).press(confirms_name="on")
    assert f"Name {head.full_name} " in words(current)


def test_a_record_says_where_its_owner_had_another_name(agency):
    agent, enrolled = hire(agency, full_name="Ann"), AgencyFactory(open_enrollment=True)
    accounts.change_profile(actor=agent, full_name="The Head")
    hire(friendly := AgencyFactory(), agent)
    join.become_agent(actor=agent, company_id=enrolled.id)

    said = words(proof_of(agent).url)

    assert said.startswith("Record of work: The Head ")
    assert all(each in said for each in (f"{agency} (as Ann)", f"{enrolled} (name not confirmed)"))
    assert f"{friendly} (" not in said


def test_a_reinstatement_confirms_no_new_name(agency):
    agent = hire(agency, full_name="Ann")
    accounts.change_profile(actor=agent, full_name="The Head")
    dismiss(agency, agent)
    bring_back(agency, agent)
    assert "Name Ann " in words(proof_of(agent, agency).url)

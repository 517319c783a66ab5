"""The pages for a head's month and an operator's day."""

from datetime import date

from consumers.crm.queries import executors
from consumers.rewards.models import Commission
from memberships.auth import credentials
from memberships.backoffice.base.components import url
from memberships.models import Card, Company, Invitation, User
from memberships.operations import invite, join
from tests.support.api import Api
from tests.support.factories import (
    UserFactory,
    add_office,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    pause,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.sign_in import signed_in


def rows(client, address, **filters):
    return client.get(address, filters).context["cl"].result_list


def ticked(name, agency, things):
    return url(name, agency.id) + "?" + "&".join(f"id={each.id}" for each in things)


def test_an_overpayment_shows_until_it_is_refunded(office, agency, agent, pipeline):
    deal = win_deal(agency, agent, "1500.00")
    pipeline.drain()
    Tab(office, url("pay", agency.id, deal.id)).press()
    adjusting = Tab(office, url("adjust", agency.id, deal.id))
    assert "overpaid by 500.00" in adjusting.press(total="1000", note="Typo")
    adjusting.press()

    for page in (
        url("commissions", agency.id),
        url("balances", agency.id),
        url("agent", agency.id, agent.id),
    ):
        text = office.get(page).text
        assert "-500.00" in text, page
        assert ">Overpaid</span>" in text, page
    assert len(rows(office, url("commissions", agency.id), status="Overpaid")) == 1
    assert (
        ";1000,00;1500,00;-500,00;Overpaid"
        in office.get(url("commissions", agency.id, export="csv")).getvalue().decode()
    )

    Tab(office, url("refund", agency.id, deal.id)).press()

    [seen] = Api(agent).results("me/commissions")
    assert (seen["status"], seen["paid"], seen["balance"]) == ("Paid", "1000.00", "0.00")
    assert Api(agent).results("me/performance")[0]["paid"] == "1000.00"
    assert rows(office, url("balances", agency.id), is_open="on") == []
    [lines] = office.get(url("statement", agency.id, agent.id)).context["panels"]
    assert [line[-1].split()[0] for line in lines.rows] == ["1,500.00", "0.00", "-500.00", "0.00"]


def test_a_statement_has_its_opening_balance(office, agency, agent, pipeline):
    win_deal(agency, agent)
    pipeline.drain()

    def summary(**period):
        page = office.get(url("statement", agency.id, agent.id), period)
        return [amount for _label, amount in page.context["figures"]]

    assert summary(since="2199-01-01") == ["1,000.00\xa0RUB"] * 2
    assert summary(until="2020-01-01") == ["0.00\xa0RUB"] * 2


def test_several_commissions_are_paid_unless_one_has_changed(office, agency, head, agent, pipeline):
    deals = [win_deal(agency, agent) for _ in range(3)]
    pipeline.drain()
    tab = Tab(office, ticked("pay_many", agency, deals[:2]))
    Api(head).post(
        f"companies/{agency.id}/commissions/{deals[0].id}/adjustments", {"amount": "1", "note": "x"}
    )

    assert "it was “2,000.00\xa0RUB”, and is now “2,001.00\xa0RUB”" in tab.press()
    assert "Marked as paid: 2." in tab.press()
    assert sorted(each.paid for each in Commission.objects.all()) == [0, 1000, 1001]


def test_work_is_filtered_and_the_ticked_is_reassigned(office, agency, head, agent):
    deals = [open_deal(agency, agent) for _ in range(2)]
    lead, _own = open_deal(agency, agent, kind="Lead"), open_deal(agency, head)
    work = url("work", agency.id)
    assert len(rows(office, work)) == 4
    assert rows(office, work, executor=agent.id, kind="Lead") == [lead]
    assert rows(office, work, to_reassign="on") == []
    pause(agency, agent)
    assert len(rows(office, work, to_reassign="on")) == 3

    assert "Reassigned: 2." in Tab(office, ticked("reassign_many", agency, deals)).press(
        user_id=head.id
    )
    assert rows(office, work, executor=agent.id) == [lead]


def test_a_card_a_pause_a_shared_handover_and_a_reinstatement(office, agency, head, agent):
    colleague, person = hire(agency, full_name="Colleague"), (agency.id, agent.id)
    for _ in range(2):
        open_deal(agency, agent)
    card, north = membership_of(agent, agency).card, add_office(agency, "North")
    Tab(office, url("card", agency.id, card.id)).press(
        office="North", personnel_number="0042", started_on="2020-01-10"
    )
    assert Card.objects.values_list("started_on", "name_is_set").get(id=card.id) == (
        date(2020, 1, 10),
        False,
    )
    for search in ({"office": north.id}, {"personnel_number": "0042"}, {"q": "north 0042"}):
        assert rows(office, url("team", agency.id), **search) == [card]

    assert "Note: Leave" in Tab(office, url("pause", *person)).press(note="Leave")
    assert rows(office, url("team", agency.id), status="Paused") == [card]
    assert "has access again" in Tab(office, url("resume", *person)).press()

    tab = Tab(office, url("terminate", agency.id, card.membership_id))
    assert (
        f"Colleague +7 998 {colleague.phone[5:8]}-{colleague.phone[8:10]}-{colleague.phone[10:]}, "
        "live work: 0" in tab.text
    )
    assert "Work handed over at an exit" in tab.press(successor=[head.id, colleague.id])
    assert set(executors().values_list("agent_user_id", flat=True)) == {head.id, colleague.id}

    Tab(office, url("reinstate", *person)).press()
    join.accept_invitation(actor=agent, invitation_id=Invitation.objects.get(status="Pending").id)
    assert "Reinstated by" in office.get(url("agent", *person)).text


def test_the_first_steps_are_ticked_off(office, agency):
    def done():
        return [
            is_done for _step, is_done in office.get(url("home", agency.id)).context["first_steps"]
        ]

    assert done() == [False] * 4
    hire(agency)
    office_manager(agency)
    assert done() == [False, True, True, True]
    Tab(office, url("settings", agency.id)).press(time_zone="Asia/Omsk")
    assert done() == []


def test_only_a_head_renames_the_agency(office, agency):
    Tab(signed_in(office_manager(agency)), url("settings", agency.id)).press(name="Not theirs")
    Tab(office, url("settings", agency.id)).press(name="Renamed")

    assert Company.objects.get().name == "Renamed"
    assert f"renamed “{agency.name}” to “Renamed”" in office.get(url("audit_log", agency.id)).text


def test_a_closed_invitation_is_sent_again_with_what_it_carried(office, agency):
    user = UserFactory()
    first = invited(agency, user.phone, full_name="Name", card={"office": "North"})
    invite.decline_invitation(actor=user, invitation_id=first.id)
    again = url("invite", agency.id, again=first.id)
    assert again in office.get(url("invitations", agency.id)).text

    Tab(office, again).press()

    assert Invitation.objects.values_list("phone", "full_name", "office__name").get(
        status="Pending"
    ) == (
        user.phone,
        "Name",
        "North",
    )


def test_my_account(office, head):
    elsewhere, api = signed_in(head), Api(head)
    assert "Данные сохранены" in Tab(office, url("account")).press(
        full_name="New", email="a@example.com", language="ru"
    )
    assert User.objects.values_list("full_name", "email", "language").get(id=head.id) == (
        "New",
        "a@example.com",
        "ru",
    )

    Tab(office, url("sign_out_everywhere")).press()

    assert all(client.get(url("account")).status_code == 302 for client in (office, elsewhere))
    assert api.get("me").status_code == 401


def test_the_operator_reads_the_whole_log_and_erases_a_user(agency, agent, operator):
    client = signed_in(operator)
    credentials.issue_credential(name="crm")
    assert "“crm” was issued" in client.get(url("platform_log"), {"topic": "credential"}).text
    assert agency.name in client.get(url("platform_log"), {"q": agent.phone}).text
    assert "has left every agency" in client.get(url("erase", agent.id)).text
    dismiss(agency, agent)

    Tab(client, url("erase", agent.id)).press(is_sure="on")

    assert User.objects.get(id=agent.id).erased_at

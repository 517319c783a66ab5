"""What an agent's Home leads with."""

from django.urls import reverse

from consumers.rewards import operations as rewards
from memberships.operations import closing, companies
from memberships.operations.handover import Handover
from tests.support import factories as make
from tests.support.sign_in import at_home


def home(agent):
    return at_home(agent).get(reverse("me:home")).text


def test_it_has_what_is_owed_the_manager_and_the_handed_work_and_no_way_out(agency, two, pipeline):
    agent, leaver = two.northerner, two.southerner
    make.win_deal(agency, agent, "1500.00"), make.open_deal(agency, leaver, "Flat 99")
    make.dismiss(agency, leaver, handover=Handover(agent.id)), pipeline.drain()

    text = home(agent)

    in_order = [text.index(each) for each in ("1,500.00", two.north_head.full_name, "Flat 99")]
    assert in_order == sorted(in_order)
    leaving = reverse("me:leave", args=[agency.id])
    assert leaving not in text
    assert leaving in at_home(agent).get(reverse("me:agency", args=[agency.id])).text
    make.pause(agency, agent)
    assert "Flat 99" not in home(agent)


def test_a_payment_is_announced_and_so_is_its_cancellation(agency, agent, pipeline):
    deal = make.win_deal(agency, agent, "1500.00")
    pipeline.drain()
    ids = {"actor": agency.head, "company_id": agency.id, "commission_id": deal.id}
    rewards.pay_commission(**ids), pipeline.drain()
    assert "Owed to me" not in home(agent)
    rewards.cancel_payment(**ids, note="A slip"), pipeline.drain()

    news = at_home(agent).get(reverse("me:notifications")).context["page"]

    assert [(each.kind, "1,500.00" in each.text) for each in news[:2]] == [
        ("payment_cancelled", True),
        ("paid", True),
    ]


def test_it_says_when_the_agency_is_suspended_and_when_it_is_closed(agency, agent, operator):
    ids = {"actor": operator, "company_id": agency.id}
    companies.suspend_company(**ids)
    assert "has suspended this agency" in home(agent)

    closing.close_company(**ids)

    for person in (agent, agency.head):
        assert (f"{agency} was closed on" in home(person), "terminated" in home(person)) == (
            True,
            False,
        )

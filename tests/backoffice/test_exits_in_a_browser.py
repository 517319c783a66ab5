import re
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from memberships.backoffice.base.components import url
from tests.support.browser import PHONE, follow, press
from tests.support.factories import configure, hire, open_deal, reach_the_moment
from tests.support.jobs import run_due
from tests.support.sign_in import at_home, signed_in


def test_an_exit_from_the_notice_to_a_closed_receipt_on_one_sheet(browse, agency, head, pipeline):
    configure(agency, usual_items=[f"Thing {number}" for number in range(8)])
    agent = hire(agency, full_name="Vera")
    for number in range(40):
        open_deal(agency, agent, f"A three-room flat in Sadovaya Street, number {number}")

    phone = browse("/me/", session=at_home(agent), **PHONE)
    follow(phone, "The agency's page", "Leave the agency")
    last_day = phone.get_by_label("Your last working day")
    last_day.fill((timezone.localdate() + timedelta(days=14)).isoformat())
    last_day.press("Enter")
    expect(phone.get_by_role("link", name="Withdraw the notice")).to_be_visible()

    page = browse(url("home", agency.id), session=signed_in(head))
    follow(page, "Name who takes their work.")
    press(page, "Save")
    expect(page.get_by_text("The successors are saved.")).to_be_visible()
    reach_the_moment()
    run_due()
    pipeline.drain()

    follow(page, "Joining and leaving", "Vera")
    expect(page.get_by_text("Exit open")).to_be_visible()
    follow(page, "Things given")
    for number in range(8):
        page.get_by_label(f"The status of “Thing {number}”").select_option("Returned")
    press(page, "Save")
    expect(page.get_by_text("Exit closed")).to_be_visible()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1

"""Released names that the product no longer uses still do what they did."""

from importlib import import_module

import pytest
from django.contrib import admin
from django.test import RequestFactory

from memberships import audit, errors, queries
from memberships.backoffice import hooks
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import Page
from memberships.backoffice.site import BackOffice
from memberships.models import AuditEntry, Company, User
from outbox import db
from tests.factories import membership_of, open_deal, schedule
from tests.support.api import Api


def test_the_old_ways_to_read_and_write(agency, head, agent):
    tokens, membership = import_module("memberships.tokens"), schedule(agency, agent)
    caller = tokens.holder(f"Bearer {Api(agent).token}")
    with vars(errors)["operation"]():
        audit.write({"at": db.now(), "action": "user.created", "actor_id": head.id, "data": {}})

    assert [caller] == vars(db)["fetch"](User, "WHERE id = %s", [agent.id]) == [agent]
    with pytest.raises(errors.PermissionDenied):
        tokens.require_reader(caller)
    assert (
        membership.pending
        == [membership.scheduled_termination]
        == [queries.pending_termination(membership_of(agent, agency))]
    )
    assert AuditEntry.objects.latest("id").actor == head


def test_the_old_way_to_add_to_the_back_office(agency, head, agent):
    site, request = BackOffice(), RequestFactory().get("/")
    request.user, request.session = head, {}
    open_deal(agency, agent)

    @site.page("mine/", "mine", icon="star")
    class Mine(Page):
        title = "Mine"

    @admin.register(Company, site=site)
    class Mirror(ListAdmin):
        title, icon, empty_text, ordering = "Mirror", "star", "", ("id",)

        def rows(self, request):
            return Company.objects.all()

    site.attention.append(lambda request: ["Look here"])

    assert [route.callback(request).status_code for route in site.routes] == [200, 200]
    assert [section.url_name for section in site.sections] == [
        "mine",
        "memberships_company_changelist",
    ]
    assert "Look here" in hooks.collect(hooks.home_attention, request=request)
    assert site.count_live_deals(agency.id, [agent.id]) == {agent.id: 1}

"""A route or a page that does not say whom it admits, admits nobody."""

import pytest
from django.http import HttpResponse
from django.test import RequestFactory
from rest_framework.response import Response
from rest_framework.views import APIView

from memberships.access import VIEW_USERS
from memberships.api.base import ApiViewSet, endpoint
from memberships.auth.credentials import issue_credential
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.site import site
from memberships.models import User
from tests.support.api import Api


class Forgetful(ApiViewSet):
    def undecorated(self, request):
        return Response("secret")

    @endpoint({200: None}, needs=VIEW_USERS)
    def in_no_agency(self):
        return Response("secret")


class Plain(APIView):
    def get(self, request):
        return Response("secret")


class Everyone(ListAdmin):
    model = User


@pytest.mark.parametrize(
    ("view", "for_nobody"),
    [
        (Forgetful.as_view({"get": "undecorated"}), 401),
        (Forgetful.as_view({"get": "in_no_agency"}), 401),
        (Plain.as_view(), 403),
    ],
)
def test_a_new_route_refuses_everyone(view, for_nobody, head, operator):
    tokens = [Api(head).token, Api(operator).token, issue_credential(name="crm")]
    headers = [{}, *({"Authorization": f"Bearer {token}"} for token in tokens)]

    statuses = [view(RequestFactory().get("/", headers=each)).status_code for each in headers]

    assert statuses == [for_nobody, 403, 403, 403]


@pytest.mark.parametrize("page", [Page, ActionPage, Everyone, lambda request: HttpResponse()])
def test_a_new_page_refuses_everyone(page, head, operator):
    for user in (head, operator):
        request = RequestFactory().get("/admin/new/")
        request.user, request.session = user, {}
        request.resolver_match = match = site.route("new/", page, "new").resolve("new/")
        assert match.func(request).status_code == 403

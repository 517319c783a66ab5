"""One table says who may call each route, with what body, and what its success is."""

import re

from django.urls import URLResolver

from tests.support.factories import (
    PASSWORD,
)
from tests.support.pipeline import MEMBERSHIPS

AGENT = {"agent"}
TEAM = {"agent", "head", "admin", "operator"}
HEADS = {"head", "operator"}
MANAGERS = HEADS | {"admin"}
OPERATOR, READERS = {"operator"}, {"operator", "service"}
STRANGERS = {"outsider", "paused"}
USERS = MANAGERS | STRANGERS | {"agent", "colleague"}
EVERYONE = USERS | {"service", "blocked", "nobody"}
C, P = "v1/companies/<company_id>", "agent/crm/<kind>/<process_id>"

WEBHOOK = {"url": "https://example.com/", "topics": [MEMBERSHIPS]}
FOR_PEOPLE = (
    r"v1/me\b|/access/check\?|/statistics|/erase|/phone|/keys|<company_id>/close$|/webhooks"
    r"|/dismiss$|PUT .*/managers|POST .*<kind>\?"
)
FOR_THE_SOURCE = (
    r"PUT .*/managers|PUT .*/agents/<agent_user_id>$|(PATCH|PUT) v1/users|\w+ v1/webhooks"
)
DEAL = {
    "id": "1",
    "executorUserId": "<user_id>",
    "outcome": "Lost",
    "closedAt": "2020-01-01T00:00Z",
}

ROUTES = [
    ("POST", "v1/auth/token", EVERYONE, {"phone": "<phone>", "password": PASSWORD}),
    ("POST", "v1/auth/token/refresh", EVERYONE, {"refresh": "<refresh>"}),
    ("POST", "v1/auth/sign-out", EVERYONE, {"refresh": "<refresh>"}),
    ("POST", "v1/auth/code", EVERYONE, {"phone": "+79991234567"}),
    ("POST", "v1/auth/code/confirm", EVERYONE, {"phone": "<phone>", "code": "<code>"}),
    ("GET", "v1/me", USERS, None),
    ("PATCH", "v1/me", USERS, {"fullName": "New"}),
    ("GET", "v1/me/access", USERS, None),
    ("GET", "v1/me/agency-memberships", USERS, None),
    ("GET", "v1/me/agent-invitations", USERS, None),
    ("GET", "v1/me/notifications", USERS, None),
    ("GET", "v1/me/performance", USERS, None),
    ("GET", "v1/me/commissions", USERS, None),
    ("GET", "v1/me/chats", USERS, None),
    ("POST", "v1/me/agent-invitations/<invitation_id>/accept", {"outsider"}, None),
    ("POST", "v1/me/agent-invitations/<invitation_id>/decline", {"outsider"}, None),
    ("POST", "v1/me/notifications/<notification_id>/read", AGENT, None),
    ("POST", "v1/me/become-agent", USERS - OPERATOR, None),
    ("POST", "v1/me/become-investor", USERS - OPERATOR, "<handover>"),
    ("POST", "v1/me/agency-membership/leave", {"agent", "colleague"}, "<leave>"),
    ("DELETE", "v1/me/agency-membership/resignation?companyId=<company_id>", {"colleague"}, None),
    ("POST", "v1/me/active-agency", {"agent", "colleague"}, {"companyId": "<company_id>"}),
    ("GET", f"{C}/agents", MANAGERS, None),
    ("GET", f"{C}/agents/<agent_user_id>", MANAGERS, None),
    ("GET", f"{C}/colleagues", USERS - STRANGERS, None),
    ("POST", f"{C}/agents/<agent_user_id>/terminate", MANAGERS, None),
    ("DELETE", f"{C}/agents/<agent_user_id>/scheduled-termination", MANAGERS, None),
    ("PUT", f"{C}/agents/<agent_user_id>/successors", MANAGERS, None),
    ("GET", f"{C}/memberships/<membership_id>/items", MANAGERS, None),
    ("POST", f"{C}/memberships/<membership_id>/items", MANAGERS, {"name": "x"}),
    ("PATCH", f"{C}/memberships/<membership_id>/items/<item_id>", MANAGERS, {"name": "y"}),
    ("GET", f"{C}/memberships/<membership_id>/exit", MANAGERS, None),
    ("POST", f"{C}/memberships/<ended_id>/exit/lines/<line_id>/dismiss", HEADS, None),
    ("POST", "v1/memberships/<ended_id>/exit-confirmations", {"service"}, None),
    ("POST", f"{C}/agents/<agent_user_id>/pause", MANAGERS, None),
    ("POST", f"{C}/agents/<agent_user_id>/resume", MANAGERS, None),
    ("POST", f"{C}/agents/<former>/reinstate", MANAGERS, None),
    ("GET", f"{C}/agents/<agent_user_id>/handed-work", MANAGERS, None),
    ("PATCH", f"{C}/memberships/<membership_id>/card", MANAGERS, {"office": "x"}),
    ("POST", f"{C}/agents/<agent_user_id>/transfer", MANAGERS, {"officeId": "<office_id>"}),
    ("GET", f"{C}/cards", MANAGERS, None),
    ("POST", f"{C}/cards", MANAGERS, {"fullName": "x"}),
    ("GET", f"{C}/cards/<card_id>", MANAGERS, None),
    ("PATCH", f"{C}/cards/<card_id>", MANAGERS, {"position": "x"}),
    ("POST", f"{C}/cards/<card_id>/invite", MANAGERS, None),
    ("POST", f"{C}/cards/<card_id>/end", MANAGERS, None),
    ("POST", f"{C}/cards/<ended_card>/reopen", MANAGERS, None),
    ("POST", f"{C}/cards/<card_id>/match", MANAGERS, {"agentUserId": "<agent_user_id>"}),
    ("POST", f"{C}/cards/<taken_card>/take-back", MANAGERS, None),
    ("GET", f"{C}/cards/<card_id>/items", MANAGERS, None),
    ("POST", f"{C}/cards/<card_id>/items", MANAGERS, {"name": "x"}),
    ("PATCH", f"{C}/cards/<card_id>/items/<card_item>", MANAGERS, {"name": "y"}),
    ("DELETE", f"{C}/cards/<card_id>/items/<card_item>", MANAGERS, None),
    ("DELETE", f"{C}/memberships/<membership_id>/items/<item_id>", MANAGERS, None),
    ("GET", f"{C}/systems", MANAGERS, None),
    ("POST", f"{C}/systems", MANAGERS, {"name": "x"}),
    ("GET", f"{C}/systems/<system_id>", MANAGERS, None),
    ("PATCH", f"{C}/systems/<system_id>", MANAGERS, {"usual": True}),
    ("DELETE", f"{C}/systems/<system_id>", MANAGERS, None),
    ("POST", f"{C}/systems/<system_id>/check", MANAGERS, "<file>"),
    ("PATCH", f"{C}/handovers/<handover_id>", MANAGERS, {"stopped": True}),
    ("GET", f"{C}/accounts", MANAGERS, None),
    (
        "POST",
        f"{C}/accounts",
        MANAGERS,
        {"systemId": "<system_id>", "login": "x", "cardId": "<card_id>"},
    ),
    ("PATCH", f"{C}/accounts/<account_id>", MANAGERS, {"login": "y"}),
    ("POST", f"{C}/accounts/<account_id>/close", MANAGERS, None),
    ("GET", f"{C}/cards/<ended_card>/exit", MANAGERS, None),
    ("GET", f"{C}/turnover?from=2026-01-01&until=2026-12-31", MANAGERS, None),
    ("GET", f"{C}/offices", MANAGERS, None),
    ("POST", f"{C}/offices", MANAGERS, {"name": "y"}),
    ("PATCH", f"{C}/offices/<office_id>", MANAGERS, {"name": "z"}),
    ("GET", "v1/me/data", USERS, None),
    ("POST", "v1/me/erase", USERS, "<refused>"),
    ("POST", "v1/users/<former>/erase", OPERATOR, None),
    ("GET", f"{C}/agent-invitations", MANAGERS, None),
    ("POST", f"{C}/agent-invitations", MANAGERS, {"phone": "+79991234567"}),
    ("POST", f"{C}/agent-invitations/import", MANAGERS, "<file>"),
    ("POST", f"{C}/staff-comparison", MANAGERS, "<file>"),
    ("POST", f"{C}/agent-invitations/<invitation_id>/revoke", MANAGERS, None),
    ("POST", f"{C}/agent-invitations/<invitation_id>/resend", MANAGERS, None),
    ("GET", f"{C}/join-links", MANAGERS, None),
    ("POST", f"{C}/join-links", MANAGERS, None),
    ("DELETE", f"{C}/join-links/<link_id>", MANAGERS, None),
    ("GET", f"{C}/join-requests", MANAGERS, None),
    ("POST", f"{C}/join-requests/<request_id>/approve", MANAGERS, None),
    ("POST", f"{C}/join-requests/<request_id>/decline", MANAGERS, None),
    ("GET", "v1/me/join-requests", USERS, None),
    ("POST", "v1/me/join-requests", USERS - OPERATOR, {"token": "<token>"}),
    ("DELETE", "v1/me/join-requests/<request_id>", {"outsider"}, None),
    ("GET", "v1/me/proofs", USERS, None),
    ("POST", "v1/me/proofs", USERS, {"shows": "Record"}),
    ("DELETE", "v1/me/proofs/<proof_id>", AGENT, None),
    ("GET", f"{C}/managers", MANAGERS, None),
    ("PUT", f"{C}/managers/<user_id>", HEADS, {"role": "agency_admin"}),
    ("DELETE", f"{C}/managers/<user_id>", HEADS, None),
    ("GET", f"{C}/audit-log", MANAGERS, None),
    ("GET", f"{C}/commissions", MANAGERS, None),
    ("POST", f"{C}/commissions/<commission_id>/pay", MANAGERS, None),
    ("POST", f"{C}/commissions/<commission_id>/cancel-payment", MANAGERS, {"note": "x"}),
    ("POST", f"{C}/commissions/<commission_id>/refunds", MANAGERS, {"amount": "1"}),
    ("POST", f"{C}/commissions/<commission_id>/cancel-refund", MANAGERS, "<refused note>"),
    (
        "POST",
        f"{C}/commissions/<commission_id>/adjustments",
        MANAGERS,
        {"amount": "1", "note": "x"},
    ),
    (
        "GET",
        "v1/access/check?permission=identity.users.view&companyId=<company_id>",
        {"head", "admin"},
        None,
    ),
    ("GET", "v1/access/forward", set(), None),
    ("POST", "v1/access/checks", READERS, {"checks": []}),
    ("GET", "v1/users/snapshot", READERS, None),
    ("GET", "v1/companies/snapshot", READERS, None),
    ("PUT", "v1/users/by-external-id/<code>", OPERATOR, {"phone": "+79991234567"}),
    ("POST", "v1/users", OPERATOR, {"phone": "+79991234567", "fullName": "x", "type": "Agent"}),
    ("POST", "v1/companies", OPERATOR, {"name": "x", "type": "Agency", "headUserId": "<user_id>"}),
    ("POST", f"{C}/suspend", OPERATOR, None),
    ("POST", f"{C}/reactivate", OPERATOR, None),
    ("GET", C, READERS, None),
    ("PATCH", C, HEADS, {"name": "y"}),
    ("PATCH", C, MANAGERS, {"timeZone": "Asia/Omsk"}),
    ("POST", f"{C}/close", OPERATOR, "<refused>"),
    ("GET", "v1/companies", READERS, None),
    ("GET", "v1/users?phone=89991234567", READERS, None),
    ("POST", "v1/users/<user_id>/block", OPERATOR, None),
    ("POST", "v1/users/<user_id>/unblock", OPERATOR, None),
    ("POST", "v1/users/<user_id>/phone", OPERATOR, {"phone": "+79991234567"}),
    ("GET", f"{C}/keys", HEADS, None),
    ("POST", f"{C}/keys", HEADS, {"name": "x"}),
    ("DELETE", f"{C}/keys/<key_id>", HEADS, None),
    ("GET", f"{C}/webhooks", HEADS, None),
    ("POST", f"{C}/webhooks", HEADS, WEBHOOK),
    ("DELETE", f"{C}/webhooks/<endpoint_id>", HEADS, None),
    ("GET", "v1/webhooks", OPERATOR, None),
    ("POST", "v1/webhooks", OPERATOR, WEBHOOK),
    ("DELETE", "v1/webhooks/<platform_endpoint>", OPERATOR, None),
    ("GET", "v1/users/<user_id>", READERS, None),
    ("PATCH", "v1/users/<user_id>", OPERATOR, {"fullName": "y"}),
    ("GET", "v1/users/<user_id>/memberships", READERS, None),
    ("GET", "v1/users/<user_id>/access", READERS, None),
    ("PUT", f"{C}/agents/<agent_user_id>", OPERATOR, None),
    ("POST", f"{C}/closed-deals", OPERATOR, "<refused deal>"),
    ("GET", f"{C}/events", MANAGERS, None),
    ("GET", "v1/events", READERS, None),
    ("GET", "v1/memberships/snapshot", READERS, None),
    ("GET", "v1/access/snapshot", READERS, None),
    ("GET", "agent/crm/statistics", USERS, None),
    ("GET", "agent/crm/<kind>?companyId=<company_id>", TEAM | {"colleague"}, None),
    (
        "POST",
        "agent/crm/<kind>?companyId=<company_id>",
        TEAM - OPERATOR | {"colleague"},
        {"title": "x"},
    ),
    ("GET", P, TEAM, None),
    ("PUT", f"{P}/executor", TEAM, {"agentUserId": "<user_id>"}),
    ("PUT", f"{P}/responsible", TEAM, {"agentUserId": "<user_id>"}),
    ("POST", f"{P}/participants", TEAM, {"agentUserId": "<user_id>", "role": "Lawyer"}),
    ("GET", f"{P}/tasks", TEAM, None),
    (
        "POST",
        f"{P}/tasks",
        TEAM,
        {"type": "Meeting", "dueAt": "2099-01-01T00:00Z", "assigneeUserId": "<user_id>"},
    ),
    ("POST", f"{P}/tasks/<task_id>/complete", TEAM, None),
    ("POST", f"{P}/close", TEAM, {"outcome": "Lost"}),
]


SUCCESSES = {
    201: r"POST .*(/reinstate|/agent-invitations|/refunds|/adjustments|v1/users|v1/companies"
    r"|/cards|/invite|/systems|/accounts"
    r"|/join-links|/join-requests|/proofs|/items|/offices|/keys|/webhooks|<kind>|/participants|/tasks)$"
    r"|PUT v1/users",
    202: r"POST (v1/auth/code|.*/(systems|accounts)/<\w+>/\w+)$",
    204: r"DELETE |.*(/sign-out|/erase|/access/check|/exit-confirmations|/dismiss)$",
}


def success(method, path):
    route = f"{method} {path.partition('?')[0]}"
    return next((status for status, routes in SUCCESSES.items() if re.match(routes, route)), 200)


def admitted(method, path, body):
    return 409 if str(body).startswith("<refused") else success(method, path)


def walk(patterns, prefix=""):
    for entry in patterns:
        if isinstance(entry, URLResolver):
            yield from walk(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern), entry.callback

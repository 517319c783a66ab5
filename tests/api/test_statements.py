"""What each main step sends to the database. A feature that adds to it must say so here."""

import re
from datetime import timedelta

import psycopg
import pytest

from outbox import db
from tests.support.api import Api
from tests.support.factories import UserFactory, asked, hire, invited, pause, schedule

PINNED = {
    "accept": (14, 3),
    "leave": (17, 3),
    "give notice": (12, 7),
    "approve": (20, 7),
    "terminate": (21, 7),
    "schedule": (15, 9),
    "cancel": (18, 7),
    "pause": (13, 9),
    "resume": (13, 9),
}
TIME_LIMITS = re.compile("BEGIN|COMMIT|SET LOCAL")


@pytest.fixture
def sent_by(monkeypatch):
    def sent(user, method, path, body=None):
        api, seen, execute = Api(user), [], psycopg.Cursor.execute
        api.get("me")

        def note(cursor, query, *rest, **options):
            seen.append(str(query).strip())
            return execute(cursor, query, *rest, **options)

        with monkeypatch.context() as patch:
            patch.setattr(psycopg.Cursor, "execute", note)
            assert api.call(method, path, body or {}).status_code < 300
        limits = [each for each in seen if TIME_LIMITS.match(each)]
        return len(seen) - len(limits), len(limits)

    return sent


def test_each_main_step_sends_a_fixed_number_of_statements(sent_by, agency, head):
    """Each pair is the statements that do something, and those that only set time limits."""
    newcomer, company = UserFactory(), f"companies/{agency.id}"
    later = {"effectiveAt": (db.now() + timedelta(days=1)).isoformat()}
    invitation, request = invited(agency, newcomer.phone), asked(agency)
    paused, scheduled = hire(agency), hire(agency)
    pause(agency, paused), schedule(agency, scheduled)

    def by_head(step, agent=None, body=None, method="POST"):
        agent = agent or hire(agency)
        return sent_by(head, method, f"{company}/agents/{agent.id}/{step}", body)

    counted = {
        "accept": sent_by(newcomer, "POST", f"me/agent-invitations/{invitation.id}/accept"),
        "leave": sent_by(newcomer, "POST", "me/agency-membership/leave"),
        "give notice": sent_by(hire(agency), "POST", "me/agency-membership/leave", later),
        "approve": sent_by(head, "POST", f"{company}/join-requests/{request.id}/approve"),
        "terminate": by_head("terminate"),
        "schedule": by_head("terminate", body=later),
        "cancel": by_head("scheduled-termination", scheduled, method="DELETE"),
        "pause": by_head("pause"),
        "resume": by_head("resume", paused),
    }
    assert counted == PINNED

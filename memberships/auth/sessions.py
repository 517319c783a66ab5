"""Django's sessions in the database, each with a record of whom it is about."""

import json

from django.contrib import auth
from django.contrib.sessions.backends import db
from django.db import transaction

from memberships import identifiers
from memberships.models import SessionSubjects

PORTAL_USER = "me_id"
SECONDS_BEFORE_SIGN_IN = 3600


class SessionStore(db.SessionStore):
    def get_session_cookie_age(self) -> int:
        """Keep an anonymous session for only a short time, since anyone can start one."""
        is_signed_in = auth.SESSION_KEY in self or PORTAL_USER in self
        return super().get_session_cookie_age() if is_signed_in else SECONDS_BEFORE_SIGN_IN

    def save(self, must_create: bool = False) -> None:
        with transaction.atomic():
            super().save(must_create)
            about = identifiers.found_in(json.dumps(list(self.values())))
            SessionSubjects.objects.bulk_create(
                [SessionSubjects(pk=self.session_key, about=about)],
                update_conflicts=True,
                unique_fields=["session"],
                update_fields=["about"],
            )

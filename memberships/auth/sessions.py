"""Django's sessions in the database, each with a record of whom it is about."""

import json

from django.contrib.sessions.backends import db
from django.db import transaction

from memberships import identifiers
from memberships.models import SessionSubjects


class SessionStore(db.SessionStore):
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

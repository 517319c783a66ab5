"""What the tests that visit every page look for."""

import io
import zipfile

from django.apps import apps

from outbox import db

PUBLIC = {"login", "logout", "language", "forgot_password", "set_password"}
POST_ONLY = {"logout", "language", "read_notifications", "retry_deliveries", "secret_saved"}
OPERATORS = {
    *("memberships_company_changelist", "create_agency", "suspend", "reactivate"),
    *("close_agency", "reopen_agency"),
    *("memberships_user_changelist", "user", "change_phone", "block", "unblock"),
    *("lift_lockout", "reset_factor", "erase", "platform_log", "platform_export", "events"),
    *("consumers_deadletter_changelist", "retry_letter", "discard_letter"),
    *("notifications_delivery_changelist", "retry_deliveries"),
}


def text_of(response):
    content = response.getvalue()
    if content.startswith(b"PK"):
        book = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(book.read(name) for name in book.namelist())
    return content.decode()


def fingerprint():
    tables = {model._meta.db_table for model in apps.get_models()} - {
        "counters",
        "django_session",
        "rate_windows",
        "session_subjects",
    }
    each = (f"SELECT '{table}', t::text FROM {table} t" for table in tables)
    return sorted(db.query(" UNION ALL ".join(each)))

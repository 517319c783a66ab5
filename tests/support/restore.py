"""Recovering a restored database."""

from django.core.management import call_command


def recover(*options):
    call_command("recover_after_restore", "--no-input", *options)


def anew(user):
    """A recovery has signed them out."""
    user.refresh_from_db()
    return user

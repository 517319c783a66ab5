"""Sends an e-mail through the server that `EMAIL_URL` names."""

import smtplib
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage

from memberships.ports import copies


def send(address: str, subject: str, text: str) -> None:
    copies.check_may_reach_out()
    headers = {
        "Auto-Submitted": "auto-generated",  # RFC 3834, so that no out-of-office reply answers it
        "X-Auto-Response-Suppress": "OOF, AutoReply",  # the same, for Exchange
        # By default it would name this machine.
        "Message-ID": make_msgid(domain=urlsplit(settings.PIN_PUBLIC_URL).hostname),
    }
    EmailMessage(subject, text, to=[address], headers=headers).send()


def is_refused_for_good(error: Exception) -> bool:
    """A 5xx about the recipient or the message, which RFC 5321 says not to repeat."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _text in error.recipients.values())
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500

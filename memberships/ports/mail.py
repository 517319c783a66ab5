"""Sends an e-mail through the server that `EMAIL_URL` names."""

import smtplib
from contextlib import suppress
from email.utils import make_msgid
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import smtp

from memberships.ports import copies


class SmtpBackend(smtp.EmailBackend):
    """An SMTP backend that gives the host of `PIN_PUBLIC_URL` in its EHLO greeting.

    Django would give this machine's name, and strict servers refuse a container's.
    """

    @property
    def connection_class(self) -> Any:
        connect: Any = smtplib.SMTP_SSL if self.use_ssl else smtplib.SMTP
        host = urlsplit(settings.PIN_PUBLIC_URL).hostname or ""
        with suppress(ValueError):
            host = f"[IPv6:{host}]" if ip_address(host).version == 6 else f"[{host}]"
        return lambda *where, **options: connect(*where, **options | {"local_hostname": host})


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
    """Return whether this is a 5xx about the recipient or message, which RFC 5321 makes final."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _text in error.recipients.values())
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500

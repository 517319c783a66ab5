"""Confirming an e-mail address. One that a person types gets no notifications until then."""

import logging
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from memberships import access, audit, jobs, limits
from memberships.errors import NotFound, Unavailable
from memberships.models import Job, User
from memberships.operations.shared.atomic import operation
from memberships.ports import mail
from outbox import db

logger = logging.getLogger(__name__)

LINK_LIFETIME = timedelta(days=3)


def _send_requested_link(job: Job) -> None:
    """Send a confirmation link.

    The job is retried later if the user is over their limit, or the mail server defers the message.
    """
    if (user := User.objects.filter(id=UUID(job.target)).first()) is None:
        return
    if not settings.EMAIL_URL:
        raise Unavailable
    limits.count(limits.EMAIL_LINKS_PER_USER, user.id)
    try:
        _send(user)
    except OSError as error:  # Its text may quote the address.
        logger.warning("A link to confirm an e-mail was not sent: %s", type(error).__name__)
        if not mail.is_refused_for_good(error):
            raise Unavailable from None


SEND_LINK = jobs.Task(_send_requested_link, timedelta(minutes=15), timedelta(hours=1))


def owner(user_id: UUID, token: str) -> User:
    """Return the user whom a confirmation link belongs to, or raise `NotFound`.

    A link is bound to the address that it was sent to, and stops working when that changes.
    """
    user = User.objects.filter(id=user_id).exclude(email="").first()
    try:
        if user:
            _signer(user).unsign(token, max_age=LINK_LIFETIME)
            return user
    except signing.BadSignature:
        pass
    raise NotFound(_("This link is out of date. Save your address again to get a new one."))


@operation()
def confirm(*, user_id: UUID, token: str) -> None:
    access.lock_users(user_id)
    if not (user := owner(user_id, token)).email_confirmed:
        user.email_confirmed = True
        user.save(update_fields=["email_confirmed"])
        audit.write(
            audit.entry(
                audit.Action.EMAIL_CONFIRMED, at=db.now(), actor_id=user.id, subject_id=user.id
            )
        )


def _signer(user: User) -> signing.TimestampSigner:
    return signing.TimestampSigner(salt=f"e-mail {user.id} {user.email}", fallback_keys=[], sep=".")


def _send(user: User) -> None:
    """E-mail the link. The message names nobody, since the address may be a stranger's."""
    if user.email and not user.email_confirmed:
        path = reverse("me:confirm_email", args=[user.id, _signer(user).sign("e")])
        with translation.override(user.language):
            text = _(
                "This address was given for notifications from %(site)s. If you did not give it, "
                "ignore this message. If you did, confirm it here: %(link)s"
            ) % {"site": settings.PIN_SITE_NAME, "link": settings.PIN_PUBLIC_URL + path}
            mail.send(user.email, _("Confirm your e-mail address"), text)

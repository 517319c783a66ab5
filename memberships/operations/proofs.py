"""A person makes and revokes the links that prove where they work, or have worked."""

from uuid import UUID

from django.db.models import F
from django.utils.translation import gettext as _

from memberships import access, audit, limits, queries
from memberships.access import Actor
from memberships.errors import NameNotVouchedFor, NotFound, ValidationFailed
from memberships.lib import encryption
from memberships.models import Membership, Proof, User
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.transitions import find_active
from memberships.vocabulary import ProofKind
from outbox import db

MOST_PROOFS = 50


@operation()
def make_proof(
    *, actor: Actor, shows: str, company_id: UUID | None = None, statistics: bool = False
) -> Proof:
    """Create a link that proves where the actor works (`Current`), or has worked (`Record`).

    A `Current` proof is about their Active membership in `company_id`, or in their selected agency.
    """
    user, membership = access.lock_actor(actor)[actor.id], None
    if shows == ProofKind.CURRENT:
        if statistics:
            raise ValidationFailed.on("statistics", _("Only a record can show statistics."))
        membership = find_active(user.id, access.working_agency(user, company_id))
    elif company_id:
        raise ValidationFailed.on("companyId", _("A record shows every agency."))
    check_may_make(user, membership)
    limits.count(limits.CHANGES_PER_USER, user.id)
    at = db.now()
    audit.write(audit.entry(audit.Action.PROOF_MADE, at=at, actor_id=user.id, subject_id=user.id))
    return user.proofs.create(
        shows=shows,
        membership=membership,
        has_statistics=statistics,
        created_at=at,
        **Proof.new_secret(),
    )


def check_may_make(user: User, membership: Membership | None) -> None:
    if membership:
        access.require_confirmed(membership.company_id)  # A restore may have undone its exit.
        if not membership.card.seen_name:
            raise NameNotVouchedFor
    elif not user.full_name:
        raise ValidationFailed.on("fullName", _("Give your name in your profile first."))
    if user.proofs.count() >= MOST_PROOFS:
        raise ValidationFailed(_("You have %d proofs already. Revoke one first.") % MOST_PROOFS)


@operation()
def revoke_proof(*, actor: Actor, proof_id: UUID) -> None:
    user = access.lock_actor(actor)[actor.id]
    queries.one(user.proofs.filter(id=proof_id)).delete()
    action = audit.Action.PROOF_REVOKED
    audit.write(audit.entry(action, at=db.now(), actor_id=user.id, subject_id=user.id))


def open_proof(token: str, *, is_counted: bool) -> Proof:
    """Return the proof with this token, for anyone who has its link.

    Nothing is kept but the number of times that it was opened, so there is no audit entry.
    """
    stored = Proof.objects.filter(digest=encryption.digest(token))
    for proof in stored.select_related("user", "membership__company"):
        if is_counted:
            stored.update(times_opened=F("times_opened") + 1)
        return proof
    raise NotFound(_("This link is not valid, or its owner has revoked it. It proves nothing."))

"""Making a proof, showing its QR code, and revoking it."""

from typing import Any
from uuid import UUID

from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.errors import Refusal
from memberships.lib.formats import zoned_moment
from memberships.models import Membership, Proof
from memberships.operations import proofs
from memberships.operations.shared.transitions import find_active
from memberships.portal import hooks
from memberships.portal.hooks import Link
from memberships.portal.pages import ActionPage, Page, url
from memberships.portal.proof_page import shown_by
from memberships.vocabulary import ProofKind


class _Prove(ActionPage):
    template_name = "portal/prove.html"
    submit = _("Make the link")
    shows: ProofKind
    membership: Membership | None = None
    has_statistics = False

    def obstacle(self) -> Any:
        try:
            proofs.check_may_make(self.request.person, self.membership)
        except Refusal as refusal:
            return str(refusal)
        return None

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person = self.request.person
        alike = {"membership": self.membership, "has_statistics": self.has_statistics}
        made = person.proofs.filter(**alike).order_by("created_at").last()
        preview = shown_by(Proof(user=person, shows=self.shows, **alike))
        return super().get_context_data(made=made, proven=preview, **kwargs)

    def act(self) -> Any:
        proof = proofs.make_proof(
            actor=self.request.person,
            shows=self.shows,
            company_id=self.membership.company_id if self.membership else None,
            statistics=self.has_statistics,
        )
        return redirect(url("proof", proof.id))


class ProveCurrent(_Prove):
    title, shows = _("A proof for a client"), ProofKind.CURRENT

    def load(self, company_id: UUID) -> None:
        self.membership = find_active(self.request.person.id, company_id)

    def intro(self) -> list[Any]:
        found = [
            _(
                "You get a link and a QR code, which anyone can open with no sign-in. The page "
                "says yes only while you may work in this agency."
            )
        ]
        if self.membership and self.membership.card.awaits_name:
            found.append(
                _("It shows the name that the agency knows. A manager can confirm another.")
            )
        return found


class ProveRecord(_Prove):
    title, shows = _("A proof of my record"), ProofKind.RECORD
    returns_to = "record"

    def load(self) -> None:
        self.has_statistics = "statistics" in self.request.GET

    def intro(self) -> list[Any]:
        return [
            _(
                "You get a link and a QR code, which anyone can open with no sign-in. The page "
                "stays up to date, and never shows why you left, a client or money."
            )
        ]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        other_way = None
        if self.has_statistics:
            other_way = Link(_("Leave my statistics out"), url("prove_record"))
        elif hooks.proof_tables.has_listeners():
            other_way = Link(_("Add my statistics"), "?statistics=1")
        return super().get_context_data(other_way=other_way, **kwargs)


class Proofs(Page):
    title = _("My proofs")
    template_name = "portal/proofs.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        own = self.request.person.proofs.select_related("membership__company")
        listed = [(proof, zoned_moment(proof.created_at)) for proof in own.order_by("-created_at")]
        return super().get_context_data(proofs=listed, **kwargs)


class _AboutProof(Page):
    title: Any = _("Proof")

    def load(self, proof_id: UUID) -> None:
        self.proof = queries.one(self.request.person.proofs.filter(id=proof_id))


class OneProof(_AboutProof):
    template_name = "portal/own_proof.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(proven=shown_by(self.proof), **kwargs)


class FullScreen(_AboutProof):
    template_name = "portal/proof_qr.html"


class Revoke(ActionPage, _AboutProof):
    title, submit, is_dangerous = _("Revoke the proof?"), _("Revoke"), True
    returns_to = "proofs"

    def intro(self) -> list[Any]:
        return [_("Its link and its QR code stop working for good.")]

    def act(self) -> Any:
        proofs.revoke_proof(actor=self.request.person, proof_id=self.proof.id)
        return _("The proof is revoked.")

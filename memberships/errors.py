"""Every refusal, as a stable code, an HTTP status and a sentence for people."""

import math
from datetime import timedelta
from typing import Any, ClassVar

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Refusal(Exception):
    code: ClassVar[str]
    status: ClassVar[int]
    title: ClassVar[StrOrPromise]
    challenge = "Bearer"
    """The `WWW-Authenticate` header of a 401 response."""

    def __init__(self, detail: StrOrPromise | None = None, **fields: Any) -> None:
        super().__init__(str(detail or self.title))
        self.fields = fields


class ValidationFailed(Refusal):
    code, status = "VALIDATION_FAILED", 400
    title = _("The request is not valid.")

    @classmethod
    def on(cls, field: str, message: StrOrPromise, **fields: Any) -> "ValidationFailed":
        return cls(message, errors={field: [str(message)]}, **fields)


class NotAuthenticated(Refusal):
    code, status = "NOT_AUTHENTICATED", 401
    title = _("Sign in first.")

    @staticmethod
    def bad_token() -> "NotAuthenticated":
        refusal = NotAuthenticated(_("The token is not valid, or has expired."))
        refusal.challenge = 'Bearer error="invalid_token"'
        return refusal


class InvalidCredentials(Refusal):
    code, status = "INVALID_CREDENTIALS", 401
    title = _("The phone number or the password is wrong.")


class SecondFactorRequired(Refusal):
    code, status = "SECOND_FACTOR_REQUIRED", 401
    title = _("Enter the code from your authenticator app.")


class PermissionDenied(Refusal):
    code, status = "PERMISSION_DENIED", 403
    title = _("You do not have the right to do this.")


class OperatorHoldsNoRole(PermissionDenied):
    title = _("A platform operator's account cannot hold a role. Use another phone number for it.")


class NotFound(Refusal):
    code, status = "NOT_FOUND", 404
    title = _("Nothing was found.")


class MembershipNotActive(Refusal):
    code, status = "IDENTITY_MEMBERSHIP_NOT_ACTIVE", 404
    title = _("The agent does not work in this agency now.")


class MethodNotAllowed(Refusal):
    code, status = "METHOD_NOT_ALLOWED", 405
    title = _("This route does not take this method.")


class RequestTimeout(Refusal):
    code, status = "REQUEST_TIMEOUT", 408
    title = _("The request took too long to arrive, so nothing was done. Send it again.")


class ConcurrencyConflict(Refusal):
    code, status = "CONCURRENCY_CONFLICT", 409
    title = _("Someone has just changed this. Look at it again, and repeat if you still need to.")


class AlreadyInAgency(Refusal):
    code, status = "IDENTITY_AGENT_ALREADY_IN_AGENCY", 409
    title = _("This person already works in the agency.")


class CardHasAccount(Refusal):
    code, status = "IDENTITY_CARD_HAS_ACCOUNT", 409
    title = _("This person has signed in. Terminate them, or remove them as a manager.")


class CardEnded(Refusal):
    code, status = "IDENTITY_CARD_ENDED", 409
    title = _("This period of work has already ended. Nothing more was changed.")


class HasLeft(Refusal):
    code, status = "IDENTITY_AGENT_HAS_LEFT", 409
    title = _("This would undo an exit or the agency's decision. Send rejoin if that is meant.")


class HasActiveProcesses(Refusal):
    code, status = "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES", 409
    title = _("This person still has live leads, deals or fixations. Name who takes them over.")


class CompanySuspended(Refusal):
    code, status = "IDENTITY_COMPANY_SUSPENDED", 409
    title = _("The agency is suspended, so nobody can join it.")


class CompanyNotSuspended(Refusal):
    code, status = "IDENTITY_COMPANY_NOT_SUSPENDED", 409
    title = _("Only a suspended agency can be closed. Suspend it first.")


class CompanyClosed(Refusal):
    code, status = "IDENTITY_COMPANY_CLOSED", 409
    title = _("The agency is closed. Appointing a head reopens it.")


class InvitationNotPending(Refusal):
    code, status = "IDENTITY_INVITATION_NOT_PENDING", 409
    title = _("This invitation is no longer open.")


class RequestNotPending(Refusal):
    code, status = "IDENTITY_JOIN_REQUEST_NOT_PENDING", 409
    title = _("This request is no longer open.")


class AskedTooSoon(Refusal):
    code, status = "IDENTITY_JOIN_REQUEST_TOO_SOON", 409
    title = _("You cannot ask this agency again yet.")


class TooManyOpenRequests(Refusal):
    code, status = "IDENTITY_TOO_MANY_JOIN_REQUESTS", 409
    title = _("You have ten open requests already. Withdraw one of them first.")


class NameNotVouchedFor(Refusal):
    code, status = "IDENTITY_CARD_NAME_NOT_SET", 409
    title = _("A manager of the agency must first write your name on your card.")


class RestoreUnconfirmed(Refusal):
    code, status = "IDENTITY_RESTORE_UNCONFIRMED", 409
    title = _("The data was restored from a backup. A head must check and confirm it first.")


class LastAgencyHead(Refusal):
    code, status = "IDENTITY_LAST_AGENCY_HEAD", 409
    title = _("The agency would be left without a head. Appoint another head first.")


class TerminationAlreadyScheduled(Refusal):
    code, status = "IDENTITY_TERMINATION_ALREADY_SCHEDULED", 409
    title = _("A termination is already scheduled. Cancel it to set another date.")


class ResignationAlreadyGiven(Refusal):
    code, status = "IDENTITY_RESIGNATION_ALREADY_GIVEN", 409
    title = _("You have already given notice. Withdraw it to set another date.")


class StillWorks(Refusal):
    code, status = "IDENTITY_USER_STILL_WORKS", 409
    title = _("An account can be erased only after its owner has left every agency.")


class UserErased(Refusal):
    code, status = "IDENTITY_USER_ERASED", 409
    title = _("The person with this externalId has been erased, and that is final.")


class IsOwed(Refusal):
    code, status = "IDENTITY_USER_IS_OWED", 409
    title = _("An account cannot be erased while a commission is owed to its owner.")


class LeftRecently(Refusal):
    code, status = "IDENTITY_USER_LEFT_RECENTLY", 409
    title = _("You left an agency recently, and it has time to settle with you before an erasure.")


class IdempotencyKeyInFlight(Refusal):
    code, status = "IDEMPOTENCY_KEY_IN_FLIGHT", 409
    title = _("A request with this Idempotency-Key is still running. Repeat it shortly.")


class CursorExpired(Refusal):
    code, status = "FEED_CURSOR_EXPIRED", 410
    title = _("The feed no longer holds this position. Start again from a snapshot.")


class TooLarge(Refusal):
    code, status = "PAYLOAD_TOO_LARGE", 413
    title = _("The request is too large.")


class UnsupportedMediaType(Refusal):
    code, status = "UNSUPPORTED_MEDIA_TYPE", 415
    title = _("This route does not take this content type.")


class TypeMismatch(Refusal):
    code, status = "IDENTITY_USER_TYPE_COMPANY_MISMATCH", 422
    title = _("Only an agent can be a member, and only of an agency, a broker or a partner.")


class InvalidMembershipState(Refusal):
    code, status = "IDENTITY_MEMBERSHIP_INVALID_STATE", 422
    title = _("A membership must end after it starts, and with a reason.")


class IdempotencyKeyReused(Refusal):
    code, status = "IDEMPOTENCY_KEY_REUSED", 422
    title = _("This Idempotency-Key was used for a different request.")


class TooManyRequests(Refusal):
    code, status = "TOO_MANY_REQUESTS", 429
    title = _("Too many attempts. Try again later.")

    @classmethod
    def for_the_next(cls, wait: timedelta) -> "TooManyRequests":
        seconds = math.ceil(wait.total_seconds())
        if wait > timedelta(hours=2):
            message = _("Too many attempts. Try again in %(hours)d h.")
            return cls(message % {"hours": math.ceil(seconds / 3600)}, retryAfter=seconds)
        message = _("Too many attempts. Try again in %(minutes)d min.")
        return cls(message % {"minutes": math.ceil(seconds / 60)}, retryAfter=seconds)


class InternalError(Refusal):
    code, status = "INTERNAL_ERROR", 500
    title = _("Something went wrong on our side.")


class Unavailable(Refusal):
    code, status = "SERVICE_UNAVAILABLE", 503
    title = _("The service is unavailable for now. Try again later.")

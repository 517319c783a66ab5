"""Who is calling, and how they proved it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from uuid import UUID

from django.conf import settings

from memberships.models import User


class KeyKind(Enum):
    PLATFORM = auto()
    AGENCY = auto()
    METRICS = auto()


@dataclass(frozen=True)
class Caller:
    """Who is making a request, and how they signed in.

    It is built once for each request and is separate from the user's row, so reloading that row
    loses none of it.
    """

    id: UUID
    """The id of the account that the audit log names. A key that can act has its own account."""
    is_superuser: bool = False
    has_second_factor: bool = False
    """Whether this sign-in used a second factor, either PIN's own or the OIDC issuer's."""
    key: KeyKind | None = None
    can_write: bool = True
    is_source: bool = False
    """Whether this is the platform key of the system that owns people's profiles."""
    confirms_as: str = ""
    """The id of the caller's system on exit receipts, for a platform key that confirms exits."""

    @classmethod
    def of(cls, actor: "Actor", *, with_issuers_factor: bool = False) -> "Caller":
        """Return the actor as a `Caller`.

        A user who has a second factor is assumed to have used it, since setting one up ends all
        their earlier sign-ins.
        """
        if isinstance(actor, Caller):
            return actor
        key = KeyKind.PLATFORM if actor.is_superuser else KeyKind.AGENCY
        return cls(
            actor.id,
            is_superuser=actor.is_superuser and actor.is_active,
            has_second_factor=actor.has_second_factor or with_issuers_factor,
            key=key if actor.is_key else None,
        )

    @classmethod
    def as_signed_in(cls, user: User, had_second_factor: bool) -> "Caller":
        """Rebuild the caller who asked for a job, so that it runs with that sign-in's rights."""
        return replace(cls.of(user), has_second_factor=had_second_factor)

    @property
    def is_key(self) -> bool:
        return self.key is not None

    @property
    def is_single_factor(self) -> bool:
        return not (self.has_second_factor or self.is_key)

    @property
    def is_operator(self) -> bool:
        """Whether a platform operator's rights count in this sign-in."""
        lacks_factor = settings.PIN_OPERATOR_SECOND_FACTOR and self.is_single_factor
        return self.is_superuser and not lacks_factor

    @property
    def reads_platform(self) -> bool:
        return self.is_operator or self.key is KeyKind.PLATFORM


PLATFORM_READER = Caller(UUID(int=0), key=KeyKind.PLATFORM, can_write=False)
"""A platform key that only reads. It never acts, so it has no account."""

Account = User
"""The name by which other contexts refer to the `User` type."""

Actor = Caller | User
"""Who takes a step. A `User` stands for that user's own plain sign-in."""

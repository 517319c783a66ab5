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
    """It is made once for a request, so reading the user's row again loses nothing of it."""

    id: UUID
    """Of the account that the audit log names. A key that can act has an account of its own."""
    is_superuser: bool = False
    has_second_factor: bool = False
    """Whether this sign-in had one: our own, or the OIDC issuer's."""
    key: KeyKind | None = None
    can_write: bool = True
    is_source: bool = False
    """For a platform key: it belongs to the system that owns people's profiles."""
    confirms_as: str = ""
    """For a platform key that confirms exits: its system's key on their receipts."""

    @classmethod
    def of(cls, actor: "Actor", *, with_issuers_factor: bool = False) -> "Caller":
        """Setting up a second factor ends a user's earlier sign-ins, so each later one had it."""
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
        """For a job that goes on with the rights of the sign-in that asked for it."""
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
"""A user's row, as other contexts may name the type."""

Actor = Caller | User
"""Who takes a step. A `User` stands for that user's own plain sign-in."""

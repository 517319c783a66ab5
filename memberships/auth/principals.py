"""The kinds of caller. An API request carries one as `request.auth`.

Its `actor` is whom the operations are given, and the audit log names.
"""

from dataclasses import dataclass

from memberships.models import AgencyKey, ServiceCredential, User


@dataclass(frozen=True)
class Person:
    user: User

    @property
    def actor(self) -> User:
        return self.user

    @property
    def reads_platform(self) -> bool:
        return self.user.is_operator


@dataclass(frozen=True)
class Service:
    """A program with a platform key. One that only reads has no actor."""

    credential: ServiceCredential
    reads_platform = True

    @property
    def actor(self) -> User | None:
        return self.credential.actor


@dataclass(frozen=True)
class AgencyProgram:
    key: AgencyKey
    reads_platform = False

    @property
    def actor(self) -> User:
        return self.key.actor


Principal = Person | Service | AgencyProgram

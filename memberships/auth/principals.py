"""The kinds of caller. An API request carries one as `request.auth`."""

from dataclasses import dataclass

from memberships.models import ServiceCredential, User


@dataclass(frozen=True)
class Person:
    user: User

    @property
    def reads_platform(self) -> bool:
        return self.user.is_superuser


@dataclass(frozen=True)
class Service:
    """Another service of the platform. It reads, and does nothing."""

    credential: ServiceCredential
    reads_platform = True


Principal = Person | Service

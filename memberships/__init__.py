"""The identity context: who works in which agency, and with what rights."""

from pathlib import Path
from typing import TYPE_CHECKING

# Modules that have moved can still be imported by their released paths.
__path__.append(str(Path(__file__).parent / "deprecated"))
if TYPE_CHECKING:
    from memberships.deprecated import (  # noqa: F401
        conflicts,
        guards,
        join,
        rate_limits,
        retention,
        sms,
        snapshots,
        tokens,
    )

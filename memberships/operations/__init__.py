"""Every write, one file per business step.

A step locks, checks everything, and then writes the change, its audit entry and its events in one
transaction. `atomic`, `standing`, `transitions`, `handover` and `locks` are the parts that steps
share. Steps that prove who someone is, or issue them a secret, are in `memberships.auth`.
"""

from pathlib import Path
from typing import TYPE_CHECKING

# Modules that have moved can still be imported by their released paths.
__path__.append(str(Path(__file__).parents[1] / "deprecated" / "operations"))
if TYPE_CHECKING:
    from memberships.deprecated.operations import credentials, passwords, sign_in  # noqa: F401

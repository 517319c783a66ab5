"""What `pin-identity --help` prints: an operator's commands, in the order of their use."""

import textwrap

from django.core.management import get_commands, load_command_class

GROUPS = {
    "Setting up": "migrate create_topics createsuperuser create_agency service_credential"
    " send_test_message check_guard",
    "Running": "serve publish_outbox consume run_timers check_worker note_backup",
    "Moving in": "import_platform import_memberships",
    "Accounts and keys": "changepassword reset_second_factor reset_account link_account move_issuer"
    " rotate_signing_key replace_lost_key",
    "Repairs": "check_integrity resync_consumers replay_dead_letters replay_events"
    " recover_after_restore unmute_copy",
    "Trying it out": "dev seed_demo",
}


def text(program: str) -> str:
    others = dict(get_commands())
    lines = [f"Usage: {program} COMMAND. Add --help to a command to see its options."]
    for title, names in GROUPS.items():
        lines += ["", f"{title}:"]
        for name in names.split():
            summary = load_command_class(others.pop(name), name).help.partition(". ")[0]
            lines += textwrap.wrap(
                summary.rstrip("."), 100, initial_indent=f"  {name:<23}", subsequent_indent=" " * 25
            )
    lines += ["", "Django's own, and its libraries':"]
    lines += textwrap.wrap(
        ", ".join(sorted(others)), 100, initial_indent="  ", subsequent_indent="  "
    )
    return "\n".join([*lines, ""])

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Action(TextChoices):
    """The audit log's actions. Each label is the sentence that the log shows."""

    JOINED = "membership.joined", _("%(subject)s joined the agency.")
    LEFT = "membership.left", _("%(subject)s left the agency by choice.")
    TERMINATED = "membership.terminated", _("%(actor)s terminated %(subject)s.")
    AGREED = (
        "membership.ended_by_agreement",
        _("%(actor)s recorded that %(subject)s left by agreement."),
    )
    IMPORTED = "membership.imported", _("A period of work of %(subject)s was imported.")
    SCHEDULED = (
        "termination.scheduled",
        _("%(actor)s scheduled the termination of %(subject)s for %(effectiveAt)s."),
    )
    AGREED_FOR_LATER = (
        "termination.agreed",
        _("%(actor)s recorded that %(subject)s will leave by agreement on %(effectiveAt)s."),
    )
    NOTICE_GIVEN = "resignation.given", _("%(subject)s gave notice, to leave on %(effectiveAt)s.")
    NOTICE_WITHDRAWN = "resignation.withdrawn", _("%(subject)s withdrew their notice.")
    SUCCESSORS_NAMED = (
        "work.successors_named",
        _("%(actor)s named who will take the live work of %(subject)s."),
    )
    SCHEDULE_CANCELLED = (
        "termination.cancelled",
        _("%(actor)s cancelled the scheduled termination of %(subject)s."),
    )
    SCHEDULE_BLOCKED = (
        "termination.blocked",
        _("The scheduled termination of %(subject)s could not be carried out."),
    )
    REINSTATEMENT_OFFERED = (
        "termination.reinstatement_offered",
        _("%(actor)s offered to reinstate %(subject)s."),
    )
    REINSTATED = "termination.withdrawn", _("The termination of %(subject)s was undone.")
    LINE_DISMISSED = (
        "exit.line_dismissed",
        _("%(actor)s accepted that “%(name)s” was never told of the exit of %(subject)s."),
    )
    CUT_OFF = "pause.cut_off", _("%(actor)s cut off %(subject)s.")
    PAUSED = "pause.started", _("%(actor)s paused the access of %(subject)s.")
    PAUSED_UNTIL = (
        "pause.started_with_end",
        _("%(actor)s paused the access of %(subject)s until %(until)s."),
    )
    PAUSE_MOVED = (
        "pause.end_changed",
        _("%(actor)s moved the end of the pause of %(subject)s to %(until)s."),
    )
    PAUSE_UNBOUNDED = (
        "pause.end_removed",
        _("%(actor)s removed the end of the pause of %(subject)s."),
    )
    PAUSE_NOTE = "pause.note_changed", _("%(actor)s changed the note on the pause of %(subject)s.")
    RESUMED = "pause.resumed", _("%(actor)s resumed the access of %(subject)s.")
    PAUSE_EXPIRED = "pause.expired", _("The pause of %(subject)s came to its end.")
    CARD_CHANGED = "card.changed", _("%(actor)s changed the card of %(subject)s.")
    CARD_FOLLOWED = (
        "card.followed",
        _("The card of %(subject)s followed a change in their profile."),
    )
    CARD_IMPORTED = "card.imported", _("%(actor)s added past periods from a file (%(count)s).")
    STAFF_IMPORTED = "card.staff_imported", _("%(actor)s added people from a file (%(count)s).")
    CARD_ADDED = "card.added", _("%(actor)s added %(subject)s to the team.")
    CARD_ENDED = "card.ended", _("%(actor)s recorded that %(subject)s no longer works here.")
    CARD_REOPENED = "card.reopened", _("%(actor)s undid the exit of %(subject)s.")
    CARD_MATCHED = (
        "card.matched",
        _("%(actor)s confirmed that a card with no account is that of %(subject)s."),
    )
    CARD_TAKEN_BACK = (
        "card.taken_back",
        _("%(actor)s recorded that the wrong person had signed in as %(subject)s."),
    )
    EXIT_CONFIRMED = "card.exit_confirmed", _("%(actor)s confirmed that %(subject)s has left.")
    CARD_DELETED = "card.deleted", _("%(actor)s deleted a card that had no account.")
    TRANSFERRED = "card.transferred", _("%(actor)s transferred %(subject)s.")
    ITEM_DELETED = "item.deleted", _("%(actor)s deleted “%(item)s” from the card of %(subject)s.")
    ITEMS_CARRIED = (
        "item.carried_over",
        _("What %(subject)s never returned moved to their new card (things: %(count)s)."),
    )
    ITEMS_SPREAD = (
        "item.spread",
        _("%(actor)s added the usual things to cards that lacked them (things: %(count)s)."),
    )
    ITEMS_TURNED = (
        "item.made_a_system",
        _("%(actor)s made a system of “%(system)s” (things: %(count)s)."),
    )
    ITEM_ADDED = "item.added", _("%(actor)s listed “%(item)s” as given to %(subject)s.")
    ITEM_RENAMED = (
        "item.renamed",
        _("%(actor)s renamed “%(oldItem)s” to “%(item)s” on the card of %(subject)s."),
    )
    ITEM_MARKED = (
        "item.status_changed",
        _("%(actor)s marked “%(item)s” on the card of %(subject)s as “%(itemStatus)s”."),
    )
    OFFICE_ADDED = "office.added", _("%(actor)s added the office “%(name)s”.")
    OFFICE_RENAMED = (
        "office.renamed",
        _("%(actor)s renamed the office “%(oldName)s” to “%(name)s”."),
    )
    OFFICE_NAME_ADDED = (
        "office.name_added",
        _("%(actor)s said that “%(oldName)s” in a file means the office “%(name)s”."),
    )
    OFFICE_CLOSED = "office.closed", _("%(actor)s closed the office “%(name)s”.")
    OFFICE_REOPENED = "office.reopened", _("%(actor)s reopened the office “%(name)s”.")
    OFFICES_MERGED = (
        "office.merged",
        _("%(actor)s merged the office “%(oldName)s” into “%(name)s”."),
    )
    SYSTEM_ADDED = "system.added", _("%(actor)s added the system “%(system)s”.")
    SYSTEM_CHANGED = "system.changed", _("%(actor)s changed the system “%(system)s”.")
    SYSTEM_DELETED = (
        "system.deleted",
        _("%(actor)s deleted the system “%(system)s” (active accounts: %(count)s)."),
    )
    SYSTEM_CHECKED = (
        "system.checked",
        _("%(actor)s brought the list of users of “%(system)s” (active accounts: %(count)s)."),
    )
    SYSTEM_DOUBTED = (
        "system.doubted",
        _("%(actor)s brought a list of users of “%(system)s” that lacks most of its accounts."),
    )
    ACCOUNTS_MATCHED = "account.matched", _("Accounts were linked to their people: %(count)s.")
    ACCOUNT_ADDED = "account.added", _("%(actor)s listed an account in “%(system)s”.")
    ACCOUNT_RENAMED = "account.renamed", _("%(actor)s corrected a login in “%(system)s”.")
    ACCOUNT_LINKED = "account.linked", _("%(actor)s linked an account in “%(system)s”.")
    ACCOUNT_UNLINKED = "account.unlinked", _("%(actor)s unlinked an account in “%(system)s”.")
    ACCOUNT_IGNORED = (
        "account.ignored",
        _("%(actor)s said that an account in “%(system)s” is no employee's."),
    )
    ACCOUNT_HEEDED = "account.heeded", _("%(actor)s stopped ignoring an account in “%(system)s”.")
    ACCOUNT_ASKED = (
        "account.asked",
        _("%(actor)s asked for an account in “%(system)s” to be closed."),
    )
    ACCOUNT_CLOSED = (
        "account.closed",
        _("%(actor)s said that an account in “%(system)s” is closed."),
    )
    ACCOUNT_REOPENED = (
        "account.reopened",
        _("%(actor)s said that an account in “%(system)s” is active."),
    )
    ACCOUNT_WAIVED = (
        "account.waived",
        _("%(actor)s said that no account in “%(system)s” is needed."),
    )
    SYSTEM_CONNECTED = ("system.connected", _("%(actor)s connected the system “%(system)s”."))
    SYSTEM_DISCONNECTED = (
        "system.disconnected",
        _("The connection with “%(system)s” was dropped."),
    )
    SYSTEM_CLOSES = ("system.closes", _("%(actor)s let PIN close accounts in “%(system)s”."))
    SYSTEM_WATCHES = (
        "system.watches",
        _("%(actor)s stopped PIN from closing accounts in “%(system)s”."),
    )
    SYSTEM_REJECTED = ("system.rejected", _("“%(system)s” no longer lets PIN in."))
    SYSTEM_ASKED = ("system.asked", _("%(actor)s asked for “%(system)s” to be checked."))
    SYSTEM_TRUSTED = ("system.trusted", _("%(actor)s said that the list of “%(system)s” is whole."))
    SYSTEM_LISTED = (
        "system.listed",
        _("PIN read the users of “%(system)s” (changed accounts: %(count)s)."),
    )
    CLOSINGS_HELD = ("system.held", _("Closings in “%(system)s” were held for a head."))
    CLOSINGS_RELEASED = (
        "system.released",
        _("%(actor)s agreed to the closings in “%(system)s” (accounts: %(count)s)."),
    )
    ACCOUNT_KEPT = (
        "account.kept",
        _("%(actor)s said that only a person may close an account in “%(system)s”."),
    )
    ACCOUNT_NOT_KEPT = (
        "account.not_kept",
        _("%(actor)s said that PIN may close an account in “%(system)s”."),
    )
    ACCOUNT_SWITCHED_OFF = (
        "account.switched_off",
        _("PIN closed an account in “%(system)s”, and read it back."),
    )
    ACCOUNT_SWITCHED_ON = (
        "account.switched_on",
        _("PIN reopened an account in “%(system)s”, and read it back."),
    )
    CLIENTS_NAMED = (
        "account.clients_named",
        _("%(actor)s chose who takes a leaver's clients in “%(system)s”."),
    )
    CLIENTS_STOPPED = (
        "account.clients_stopped",
        _("%(actor)s stopped a handover of clients in “%(system)s”."),
    )
    CLIENTS_RESUMED = (
        "account.clients_resumed",
        _("%(actor)s resumed a handover of clients in “%(system)s”."),
    )
    CLIENTS_LEFT = (
        "account.clients_left",
        _("%(actor)s ended a handover of clients in “%(system)s”, and left the rest."),
    )
    CLIENTS_MOVED = (
        "account.clients_moved",
        _("PIN handed over a leaver's clients in “%(system)s” (records: %(count)s)."),
    )
    CLIENTS_RETURNED = (
        "account.clients_returned",
        _("PIN gave clients back in “%(system)s” (records: %(count)s)."),
    )
    GIVEN_BACK = "work.given_back", _("%(subject)s got their live work back (items: %(count)s).")
    HANDED_OVER = (
        "work.handed_over",
        _("%(actor)s handed over the live work of %(subject)s (items: %(count)s)."),
    )
    REASSIGNED = "work.reassigned", _("%(actor)s made %(subject)s the Executor of “%(deal)s”.")
    ADDED_TO_WORK = "work.participant_added", _("%(actor)s added %(subject)s to “%(deal)s”.")
    TAKEN_OFF_WORK = "work.participant_removed", _("%(actor)s took %(subject)s off “%(deal)s”.")
    CLOSED_FOR = "work.closed", _("%(actor)s closed “%(deal)s”, whose Executor was %(subject)s.")
    DEAL_REPORTED = (
        "work.reported",
        _("%(actor)s reported that the deal “%(deal)s” of %(subject)s is closed."),
    )
    INVITED = "invitation.sent", _("%(actor)s invited %(phone)s.")
    RESENT = "invitation.resent", _("%(actor)s sent the invitation to %(phone)s again.")
    ACCEPTED = "invitation.accepted", _("The invitation to %(phone)s was accepted.")
    DECLINED = "invitation.declined", _("The invitation to %(phone)s was declined.")
    INVITATION_CARD = (
        "invitation.card_changed",
        _("%(actor)s changed the card that the invitation to %(phone)s carries."),
    )
    REVOKED = "invitation.revoked", _("%(actor)s revoked the invitation to %(phone)s.")
    EXPIRED = "invitation.expired", _("The invitation to %(phone)s expired.")
    JOIN_LINK_MADE = "join_link.made", _("%(actor)s made a join link.")
    JOIN_LINK_REVOKED = "join_link.revoked", _("%(actor)s revoked a join link.")
    REQUESTED = "request.made", _("%(fullName)s, %(phone)s, asked to join.")
    REQUEST_APPROVED = (
        "request.approved",
        _("%(actor)s approved the request of %(fullName)s, %(phone)s."),
    )
    REQUEST_DECLINED = (
        "request.declined",
        _("%(actor)s declined the request of %(fullName)s, %(phone)s."),
    )
    REQUEST_WITHDRAWN = "request.withdrawn", _("%(fullName)s, %(phone)s, withdrew their request.")
    REQUEST_EXPIRED = "request.expired", _("The request of %(fullName)s, %(phone)s, expired.")
    REQUEST_CLOSED = (
        "request.closed",
        _("The request of %(fullName)s, %(phone)s, was closed with no answer."),
    )
    PROOF_MADE = "proof.made", _("%(subject)s made a proof.")
    PROOF_REVOKED = "proof.revoked", _("%(subject)s revoked a proof.")
    APPOINTED = "manager.appointed", _("%(actor)s gave %(subject)s the role “%(role)s”.")
    REMOVED = "manager.removed", _("%(actor)s took the role “%(role)s” from %(subject)s.")
    COMPANY_CREATED = "company.created", _("%(actor)s created the agency.")
    COMPANY_CHANGED = "company.changed", _("%(actor)s changed the agency's settings.")
    COMPANY_ID_SET = "company.external_id_set", _("%(actor)s changed the agency's external id.")
    COMPANY_RENAMED = "company.renamed", _("%(actor)s renamed “%(oldName)s” to “%(name)s”.")
    SUSPENDED = "company.suspended", _("%(actor)s suspended the agency.")
    REACTIVATED = "company.reactivated", _("%(actor)s reactivated the agency.")
    COMPANY_CLOSED = "company.closed", _("%(actor)s closed the agency.")
    COMPANY_REOPENED = "company.reopened", _("%(actor)s reopened the agency.")
    USER_CREATED = "user.created", _("An account was created for %(subject)s.")
    TYPE_CHANGED = "user.type_changed", _("The account type of %(subject)s became “%(type)s”.")
    AGENCY_SELECTED = "user.agency_selected", _("%(subject)s selected an agency to work in.")
    PROFILE_CHANGED = "user.profile_changed", _("%(subject)s changed their profile.")
    PROFILE_MIRRORED = "user.profile_set", _("%(actor)s changed the profile of %(subject)s.")
    EMAIL_CONFIRMED = "user.email_confirmed", _("%(subject)s confirmed their e-mail address.")
    PHONE_CHANGED = (
        "user.phone_changed",
        _("%(actor)s changed the phone of %(subject)s from %(oldPhone)s to %(phone)s."),
    )
    BLOCKED = "user.blocked", _("%(actor)s blocked the account of %(subject)s.")
    UNBLOCKED = "user.unblocked", _("%(actor)s unblocked the account of %(subject)s.")
    ERASED = "user.erased", _("An account was erased, with its name, contacts and notes.")
    LOCKOUT_LIFTED = "user.lockout_lifted", _("%(actor)s lifted the lock-out of %(subject)s.")
    SIGNED_OUT = "user.signed_out", _("%(subject)s signed out everywhere.")
    PASSWORD_LINK = "user.password_link", _("A password link was requested for %(subject)s.")
    PASSWORD_SET = "user.password_set", _("%(subject)s set a new password.")
    CREDENTIAL_ISSUED = "credential.issued", _("The service credential “%(name)s” was issued.")
    CREDENTIAL_REVOKED = "credential.revoked", _("The service credential “%(name)s” was revoked.")
    CREDENTIAL_RESUMED = (
        "credential.resumed",
        _("The service credential “%(name)s” was confirmed after a restore."),
    )
    KEY_ISSUED = "key.issued", _("%(actor)s made the key “%(name)s”.")
    KEY_REVOKED = "key.revoked", _("%(actor)s revoked the key “%(name)s”.")
    SIGNING_KEY = "credential.signing_key", _("A new key for signing tokens was made.")
    SIGNING_KEYS_WITHDRAWN = (
        "credential.signing_keys_withdrawn",
        _("The keys for signing tokens were withdrawn."),
    )
    FACTOR_ENROLLED = "user.factor_enrolled", _("%(subject)s set up a second factor.")
    FACTOR_REMOVED = "user.factor_removed", _("%(actor)s removed the second factor of %(subject)s.")
    RECOVERY_CODES = "user.recovery_codes", _("%(subject)s made new recovery codes.")
    LINKED = "user.linked", _("%(subject)s was linked to the platform's own sign-in.")
    UNLINKED = "user.unlinked", _("%(subject)s was unlinked from the platform's own sign-in.")
    ISSUER_MOVED = (
        "credential.issuer_moved",
        _("The platform's own sign-in moved to a new address (links: %(count)s)."),
    )
    WEBHOOK_ADDED = "webhook.added", _("%(actor)s added a webhook to %(name)s.")
    WEBHOOK_DELETED = "webhook.deleted", _("%(actor)s deleted the webhook to %(name)s.")
    WEBHOOK_SECRET = "webhook.new_secret", _("%(actor)s gave the webhook to %(name)s a new secret.")
    WEBHOOK_SENT = "webhook.sent", _("%(actor)s had a message sent to the webhook at %(name)s.")
    WEBHOOK_OFF = "webhook.switched_off", _("The webhook to %(name)s failed, and was switched off.")
    WEBHOOK_GAVE_UP = (
        "webhook.gave_up",
        _("The webhook to %(name)s kept refusing an event, which is no longer sent."),
    )
    WEBHOOK_ON = "webhook.switched_on", _("%(actor)s switched the webhook to %(name)s on again.")
    WEBHOOK_EXPIRED = (
        "webhook.expired",
        _("The webhook to %(name)s was off for too long, and its events were dropped."),
    )
    RECOVERED = "restore.recovered", _("The data was restored from a backup made at %(moment)s.")
    CREDENTIAL_VOID = (
        "restore.credential_void",
        _("A way for %(subject)s to sign in had changed since the backup, and was removed."),
    )
    PAYMENT_LOST = (
        "restore.payment_lost",
        _("The restore lost a payment of %(amount)s on %(moment)s: %(subject)s, “%(deal)s”."),
    )
    ADJUSTMENT_LOST = (
        "restore.adjustment_lost",
        _("The restore lost an adjustment by %(amount)s on %(moment)s: %(subject)s, “%(deal)s”."),
    )
    REFUND_LOST = (
        "restore.refund_lost",
        _("The restore lost a refund of %(amount)s on %(moment)s: %(subject)s, “%(deal)s”."),
    )
    REFUND_CANCELLATION_LOST = (
        "restore.refund_cancellation_lost",
        _(
            "The restore lost a cancelled refund of %(amount)s on %(moment)s: "
            "%(subject)s, “%(deal)s”."
        ),
    )
    CANCELLATION_LOST = (
        "restore.cancellation_lost",
        _(
            "The restore lost a cancelled payment of %(amount)s on %(moment)s: "
            "%(subject)s, “%(deal)s”."
        ),
    )
    RESTORE_CONFIRMED = "restore.confirmed", _("%(actor)s confirmed the data after a restore.")
    COPIED = "restore.copied", _("This copy of the database became an installation of its own.")
    UNMUTED = "restore.unmuted", _("This copy of the database may now send messages.")
    MOVED = "restore.moved", _("The database was moved, with nothing lost.")
    SECRET_KEY_CHANGED = (
        "credential.secret_key",
        _("The secret key was changed, and everyone was signed out."),
    )
    LETTER_APPLIED = "delivery.letter_applied", _("%(actor)s had dead letter %(letter)s applied.")
    LETTER_DISCARDED = "delivery.letter_discarded", _("%(actor)s discarded dead letter %(letter)s.")
    MESSAGES_RETRIED = (
        "delivery.messages_retried",
        _("%(actor)s queued undelivered messages again (messages: %(count)s)."),
    )
    COMMISSION_PAID = (
        "commission.paid",
        _("%(actor)s marked %(amount)s for “%(deal)s” as paid to %(subject)s."),
    )
    COMMISSION_PAYMENT_CANCELLED = (
        "commission.payment_cancelled",
        _("%(actor)s cancelled the payment of %(amount)s for “%(deal)s” to %(subject)s."),
    )
    COMMISSION_REFUNDED = (
        "commission.refunded",
        _("%(actor)s recorded that %(subject)s gave back %(amount)s for “%(deal)s”."),
    )
    COMMISSION_REFUND_CANCELLED = (
        "commission.refund_cancelled",
        _("%(actor)s cancelled the refund of %(amount)s for “%(deal)s” by %(subject)s."),
    )
    COMMISSION_ADJUSTED = (
        "commission.adjusted",
        _("%(actor)s adjusted the commission of %(subject)s for “%(deal)s” by %(amount)s."),
    )

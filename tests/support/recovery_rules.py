"""Every table and every action of the audit log, and what a recovery does about it."""

TABLES = {
    "What took access away is done again, and what gave it stays lost": """
        users companies role_assignments agent_memberships agent_cards pauses office_postings
        scheduled_terminations resignations decisions former_managers erased_identities
        exit_confirmations
    """,
    "Emptied, since each row admits its bearer": """
        django_session session_subjects sign_in_codes confirmation_codes proofs
    """,
    "Each row is ended": """
        company_invitations join_requests signing_keys token_blacklist_outstandingtoken
        outside_sessions
    """,
    "A row that has changed since is void": "second_factors outside_links",
    "Stopped until someone vouches for it, and revoked again if it was": """
        agency_keys service_credentials webhook_endpoints join_links
    """,
    "One that is running is stopped": """
        staff_imports staff_import_rows termination_batches termination_batch_lines
    """,
    "Brought into agreement with its source": """
        access_effective_rights crm_participants crm_processes crm_roster crm_tasks
        messenger_chat_members messenger_chats messenger_exits rewards_agent_performance
        rewards_bases rewards_commissions consumer_inbox consumer_progress consumer_versions
    """,
    "As in the backup. Who must be shut out is read afresh, so a lost tick is asked for again": """
        systems system_accounts system_needs system_drafts system_handovers system_moves
    """,
    "What was lost is listed for the head": "rewards_ledger",
    "The recovery's own": """
        audit_log lost_accounts outbox_cursors outbox_gaps outbox_horizon outbox_life
        outbox_messages outbox_partition_ends outbox_recovered_events outbox_seen_versions
    """,
    "As in the backup, and its source sends again what is missing": "crm_reported_deals",
    "As in the backup. What waits is sent, unless it is out of date by then": """
        notifications notification_deliveries notification_turns change_alerts
        jobs webhook_deliveries webhook_attempts
        outbox_stalled_keys consumer_dead_letters
    """,
    "As in the backup. It admits nobody by itself": """
        offices issued_items handed_work asked_moves consents exports staff_import_memory
        access_changes identity_keys idempotent_responses form_outcomes ended_sign_ins
        token_blacklist_blacklistedtoken rate_windows counters integrity_results consumer_locks
        worker_heartbeats axes_accessattempt axes_accessattemptexpiration axes_accessfailurelog
        axes_accesslog auth_group auth_group_permissions auth_permission django_admin_log
        django_content_type request_counts
    """,
}

ACTIONS = {
    "Done again": """
        membership.left membership.terminated membership.ended_by_agreement
        termination.scheduled termination.agreed termination.blocked termination.cancelled
        resignation.given resignation.withdrawn pause.started pause.started_with_end
        pause.end_changed pause.end_removed manager.removed request.declined company.suspended
        company.closed user.blocked user.erased join_link.revoked key.revoked credential.revoked
        webhook.deleted card.ended card.taken_back pause.cut_off
    """,
    "What it took away is taken again, and what it gave is lost": """
        manager.appointed card.transferred office.closed office.merged user.type_changed
        membership.imported
    """,
    "The earlier credential is void": """
        user.phone_changed user.password_set user.factor_enrolled user.factor_removed
        user.recovery_codes user.linked user.unlinked webhook.new_secret
    """,
    "Every one of its kind is ended anyway": """
        invitation.sent invitation.resent invitation.accepted invitation.declined
        invitation.card_changed invitation.revoked invitation.expired
        termination.reinstatement_offered request.made request.withdrawn request.expired
        request.closed proof.made proof.revoked user.signed_out user.password_link
        credential.signing_key credential.signing_keys_withdrawn
    """,
    "It gave access, so it is lost until someone does it again": """
        membership.joined termination.withdrawn request.approved pause.resumed join_link.made
        company.created company.reactivated company.reopened user.created user.unblocked
        user.lockout_lifted credential.issued credential.resumed key.issued webhook.added
        webhook.switched_on restore.confirmed
    """,
    "Lost, and a head or an operator checks the result before it counts": """
        company.changed webhook.switched_off
    """,
    "Listed for the head": """
        commission.paid commission.payment_cancelled commission.refunded commission.adjusted
        commission.refund_cancelled
    """,
    "Lost, and its readers are told so": """
        work.given_back work.handed_over work.reassigned work.participant_added
        work.participant_removed work.closed work.reported company.renamed user.agency_selected
        user.profile_changed user.profile_set
    """,
    "The timers do it again": """
        pause.expired account.matched webhook.gave_up webhook.expired
    """,
    "As in the backup. Nothing is closed or moved until a head confirms": """
        system.connected system.disconnected system.closes system.watches system.rejected
        system.asked system.trusted system.listed system.held system.released account.kept
        account.not_kept account.switched_off account.switched_on account.clients_named
        account.clients_stopped account.clients_resumed account.clients_left account.clients_moved
        account.clients_returned
    """,
    "The operator repeats the command": "credential.secret_key credential.issuer_moved",
    "Lost. It changes nobody's access": """
        work.successors_named exit.line_dismissed pause.note_changed card.changed card.followed
        card.added card.staff_imported card.reopened card.matched card.exit_confirmed
        card.imported card.deleted item.added item.renamed item.status_changed office.added
        office.name_added item.deleted item.carried_over item.spread item.made_a_system
        system.added system.changed system.deleted system.checked system.doubted account.added
        account.renamed account.linked account.unlinked account.ignored account.heeded
        account.asked account.closed account.reopened account.waived
        office.renamed office.reopened company.external_id_set user.email_confirmed webhook.sent
        delivery.letter_applied delivery.letter_discarded delivery.messages_retried
    """,
    "A recovery's own": """
        restore.recovered restore.credential_void restore.payment_lost restore.adjustment_lost
        restore.refund_lost restore.cancellation_lost
        restore.refund_cancellation_lost restore.copied restore.unmuted restore.moved
    """,
}

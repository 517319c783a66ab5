"""Every column and audit key that can hold text, and what an erasure does about it."""

ERASED = {
    "agent_cards": "full_name phone note search_name search_text",
    "audit_log": "data",
    "axes_accessattempt": "username user_agent ip_address http_accept path_info get_data post_data",
    "axes_accessfailurelog": "username user_agent ip_address http_accept path_info",
    "axes_accesslog": "username user_agent ip_address http_accept path_info session_hash",
    "company_invitations": "phone full_name card",
    "consumer_dead_letters": "key value headers error",
    "django_session": "session_key session_data",
    "form_outcomes": "location messages",
    "former_managers": "full_name phone search_name",
    "idempotent_responses": "body",
    "notification_deliveries": "error",
    "pauses": "note",
    "rewards_ledger": "note",
    "scheduled_terminations": "note",
    "sign_in_codes": "phone digest previous_digest used_by",
    "confirmation_codes": "phone purpose digest previous_digest used_by",
    "staff_imports": "content choices",
    "staff_import_rows": "phone full_name card cells message",
    "users": "phone full_name search_name email password",
}
KEPT = {
    # The agency's own records: its labels, and titles that name its clients and not its agents.
    "agent_cards": "personnel_number office end_reason listed_reason",
    "companies": "name type status time_zone",
    "crm_processes": "title kind status",
    "handed_work": "title kind",
    # Codes, ids, hashes and addresses that no person types.
    "access_effective_rights": "roles withheld_in",
    "agent_memberships": "status leave_reason",
    "audit_log": "action",
    "company_invitations": "role status",
    "consents": "policy_url",
    "consumer_dead_letters": "consumer topic",
    "consumer_inbox": "consumer",
    "consumer_progress": "consumer",
    "consumer_versions": "consumer topic",
    "counters": "name",
    "crm_participants": "role",
    "crm_roster": "status reason",
    "crm_tasks": "type",
    "form_outcomes": "key",
    "idempotent_responses": "key fingerprint headers",
    "integrity_results": "subject",
    "messenger_chats": "kind",
    "notification_deliveries": "channel status",
    "notifications": "kind template",
    "outbox_cursors": "reader",
    "outbox_messages": "topic key payload headers",
    "outbox_stalled_keys": "topic key error",
    "pauses": "status",
    "rate_windows": "key",
    "rewards_bases": "status reason",
    "rewards_commissions": "status",
    "rewards_ledger": "kind",
    "role_assignments": "role scope",
    "scheduled_terminations": "status handover",
    "service_credentials": "name digest",
    "staff_imports": "stage headings language message",
    "staff_import_rows": "outcome",
    "token_blacklist_outstandingtoken": "jti token",
    "users": "language type status withheld_in",
    "worker_heartbeats": "worker",
    # Django's own, which the product never writes to.
    "auth_group": "name",
    "auth_permission": "name codename",
    "django_admin_log": "object_id object_repr change_message",
    "django_content_type": "app_label model",
    "django_migrations": "app name",
}
KEPT_AUDIT_KEYS = """
    membershipId invitationId commissionId cardId processId companyId formerUserId messageId
    role part type outcome count amount effectiveAt until fields changes deal name oldName
    letter consumer
    personnelNumber oldPersonnelNumber office oldOffice startedOn oldStartedOn endedOn oldEndedOn
    endReason oldEndReason isMistake oldIsMistake
"""

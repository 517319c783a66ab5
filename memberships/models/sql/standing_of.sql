CREATE OR REPLACE FUNCTION standing_of(person uuid)
 RETURNS text
 LANGUAGE plpgsql
 STABLE
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET enable_seqscan TO 'off'
 SET enable_hashjoin TO 'off'
 SET enable_mergejoin TO 'off'
AS $function$
    BEGIN
        RETURN (
            WITH periods AS (
                SELECT id, company_id, left_at FROM agent_memberships WHERE agent_user_id = person
            ), lasting AS (
                SELECT id, company_id FROM periods WHERE left_at IS NULL
            ), held AS (
                SELECT role, company_id, office_ids FROM role_assignments WHERE user_id = person
            ), ties (kind, company_id, id) AS (
                SELECT 'Membership', company_id, id FROM lasting
                UNION ALL
                SELECT 'PastPeriod', company_id, NULL FROM periods WHERE left_at IS NOT NULL
                UNION ALL
                SELECT 'Decision', company_id, NULL FROM decisions WHERE user_id = person
                UNION ALL
                SELECT 'Pause', company_id, id FROM pauses
                WHERE user_id = person AND status = 'Paused'
                UNION ALL
                SELECT 'ScheduledExit', company_id, NULL FROM lasting WHERE EXISTS (
                    SELECT FROM scheduled_terminations
                    WHERE membership_id = lasting.id AND status = 'Pending'
                ) OR EXISTS (
                    SELECT FROM resignations WHERE membership_id = lasting.id AND status = 'Pending'
                )
                UNION ALL
                SELECT 'Thing', company_id, NULL FROM lasting
                WHERE (
                    SELECT true FROM issued_items
                    WHERE card_id = (SELECT id FROM agent_cards WHERE membership_id = lasting.id)
                    LIMIT 1
                )
                UNION ALL
                SELECT 'Posting', company_id, NULL FROM lasting WHERE (
                    SELECT true FROM office_postings WHERE until IS NULL
                        AND card_id = (SELECT id FROM agent_cards WHERE membership_id = lasting.id)
                )
                UNION ALL
                SELECT 'Request', company_id, id FROM join_requests
                WHERE user_id = person AND status = 'Pending'
                UNION ALL
                SELECT 'Invitation', company_id, id FROM company_invitations
                WHERE phone = (SELECT phone FROM users WHERE id = person) AND status = 'Pending'
                UNION ALL
                SELECT 'Invitation', company_id, id FROM company_invitations
                WHERE reinstates_id = ANY(ARRAY(SELECT id FROM periods)) AND status = 'Pending'
                UNION ALL
                SELECT 'Closing', company_id, NULL FROM held
                WHERE (SELECT closed_at IS NOT NULL FROM companies WHERE id = held.company_id)
            )
            SELECT json_build_object(
                'now', clock_timestamp(),
                'roles', ARRAY(SELECT json_build_array(role, company_id, office_ids) FROM held),
                'ties', ARRAY(SELECT json_build_array(kind, company_id, id) FROM ties)
            )
        );
    END $function$

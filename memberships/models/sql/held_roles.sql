CREATE OR REPLACE FUNCTION held_roles(moment timestamp with time zone DEFAULT statement_timestamp())
 RETURNS TABLE(id bigint, user_id uuid, role character varying, company_id uuid, is_withheld boolean)
 LANGUAGE sql
 STABLE PARALLEL SAFE
AS $function$
        SELECT held.id, held.user_id, held.role, held.company_id,
            EXISTS (
                SELECT FROM pauses pause
                WHERE pause.user_id = held.user_id AND pause.company_id = held.company_id
                  AND pause.status = 'Paused' AND (pause.until IS NULL OR pause.until > moment)
            ) OR EXISTS (
                SELECT FROM scheduled_terminations termination
                JOIN agent_memberships membership ON membership.id = termination.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND termination.status = 'Pending' AND termination.effective_at <= moment
            ) OR EXISTS (
                SELECT FROM resignations resignation
                JOIN agent_memberships membership ON membership.id = resignation.membership_id
                WHERE membership.agent_user_id = held.user_id AND membership.company_id = held.company_id
                  AND resignation.status = 'Pending' AND resignation.effective_at <= moment
            ) OR EXISTS (
                SELECT FROM companies company
                WHERE company.id = held.company_id AND company.closed_at IS NOT NULL
            )
        FROM role_assignments held
    $function$

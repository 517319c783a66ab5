CREATE OR REPLACE FUNCTION live_roles(moment timestamp with time zone DEFAULT statement_timestamp())
 RETURNS TABLE(id bigint, user_id uuid, role character varying, company_id uuid)
 LANGUAGE sql
 STABLE PARALLEL SAFE
AS $function$
        SELECT held.id, held.user_id, held.role, held.company_id
        FROM held_roles(moment) held JOIN users holder ON holder.id = held.user_id
        WHERE holder.status = 'Active' AND NOT held.is_withheld
    $function$

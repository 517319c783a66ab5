CREATE OR REPLACE FUNCTION access_news(seen pg_snapshot, questions json, oidc_issuer text, horizon interval, key_fingerprint text)
 RETURNS json
 LANGUAGE plpgsql
 STABLE
 SET plan_cache_mode TO 'force_generic_plan'
 SET jit TO 'off'
 SET lock_timeout TO '2s'
 SET enable_seqscan TO 'off'
AS $function$
    DECLARE
        present pg_snapshot := pg_current_snapshot();
        identity text := database_identity();
        changed uuid[] := '{}';
        facts json := '[]';
        is_open boolean;
    BEGIN
        is_open := EXISTS (
            SELECT FROM outbox_life WHERE database = identity AND secret_key = key_fingerprint
        );
        IF seen::text <> present::text THEN
            changed := ARRAY(
                SELECT subject FROM access_changes
                WHERE xid >= pg_snapshot_xmax(seen)::text::bigint
                  AND xid < pg_snapshot_xmax(present)::text::bigint
                UNION ALL
                SELECT subject FROM access_changes
                WHERE xid = ANY(ARRAY(SELECT pg_snapshot_xip(seen)::text::bigint))
                LIMIT 1001
            );
        END IF;
        IF is_open AND questions IS NOT NULL THEN
            facts := access_facts(questions, oidc_issuer, horizon);
        END IF;
        RETURN json_build_object(
            -- A crash hands out transaction ids again under the same postmaster, and resets the
            -- statistics.
            'server', CASE WHEN is_open THEN concat_ws(
                ' ', identity, pg_postmaster_start_time(), (SELECT stats_reset FROM pg_stat_bgwriter)
            ) END,
            'snapshot', present,
            'now', date_part('epoch', statement_timestamp()),
            'changed', CASE WHEN cardinality(changed) <= 1000 THEN changed END,
            'facts', facts
        );
    END $function$

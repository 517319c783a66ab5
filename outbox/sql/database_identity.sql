CREATE OR REPLACE FUNCTION database_identity()
 RETURNS text
 LANGUAGE plpgsql
 STABLE
AS $function$
    BEGIN
        RETURN concat_ws(
            ' ',
            (SELECT system_identifier FROM pg_control_system()),
            (SELECT oid FROM pg_database WHERE datname = current_database()),
            to_regclass('outbox_life')::oid,
            CASE WHEN pg_is_in_recovery() THEN 'standby'
                ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END
        );
    END $function$

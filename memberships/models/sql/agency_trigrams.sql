CREATE OR REPLACE FUNCTION agency_trigrams(company uuid, words text)
 RETURNS integer[]
 LANGUAGE plpgsql
 IMMUTABLE STRICT COST 100000
AS $function$
    BEGIN
        RETURN ARRAY(
            SELECT hashtext(company::text || substr(words, start, 3))
            FROM generate_series(1, length(words) - 2) AS start
        );
    END $function$

-- Who may do what. Rights follow from schemas and names, so a new view or function needs no line here.
--   anyone          the leaf_* functions, which serve registered leaves only
--   hubsync_viewer  the fleet views, without any column named payload
--   hubsync_reader  reads everything
--   hubsync_hub     reads everything, and calls the hub_* functions
-- Leaves share no group role: roles are server-wide, and only the owner who made one could add a leaf to it.

DO $$
DECLARE
    role text;
    routine record;
    relation record;
BEGIN
    FOREACH role IN ARRAY ARRAY['hubsync_hub', 'hubsync_reader', 'hubsync_viewer'] LOOP
        BEGIN
            IF to_regrole(role) IS NULL THEN
                EXECUTE format('CREATE ROLE %I', role);
            END IF;
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;  -- another database on this server is being migrated
        END;
    END LOOP;

    GRANT USAGE ON SCHEMA hubsync TO PUBLIC;
    GRANT USAGE ON SCHEMA fleet TO hubsync_viewer;
    GRANT USAGE ON SCHEMA spec, history, status, fleet TO hubsync_reader, hubsync_hub;
    GRANT SELECT ON ALL TABLES IN SCHEMA hubsync, spec, history, status, fleet TO hubsync_reader, hubsync_hub;

    FOR routine IN
        SELECT p.oid::regprocedure AS signature, CASE
            WHEN p.proname LIKE 'leaf\_%' AND p.pronamespace = 'hubsync'::regnamespace THEN 'PUBLIC'
            WHEN p.proname LIKE 'hub\_%' THEN 'hubsync_hub'
            -- These answer yes or no for a fleet view, about tables that the viewer cannot read.
            WHEN p.proname LIKE 'view\_%' THEN 'hubsync_hub, hubsync_reader, hubsync_viewer'
            -- Views call these with their reader's rights, which is all that such a function has.
            WHEN NOT p.prosecdef AND p.provolatile <> 'v' THEN 'hubsync_hub, hubsync_reader, hubsync_viewer'
        END AS grantees
        FROM pg_proc p
        WHERE p.pronamespace IN ('hubsync'::regnamespace, 'fleet'::regnamespace) AND pg_has_role(p.proowner, 'USAGE')
    LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', routine.signature);
        IF routine.grantees IS NOT NULL THEN
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', routine.signature, routine.grantees);
        END IF;
    END LOOP;

    FOR relation IN
        SELECT c.oid::regclass AS name, bool_or(a.attname = 'payload') AS secret,
            string_agg(quote_ident(a.attname), ', ') FILTER (WHERE a.attname <> 'payload') AS columns
        FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
        WHERE c.relnamespace = 'fleet'::regnamespace AND c.relkind = 'v' AND pg_has_role(c.relowner, 'USAGE')
        GROUP BY c.oid
    LOOP
        EXECUTE format(
            'GRANT SELECT %s ON %s TO hubsync_viewer', CASE WHEN relation.secret THEN '(' || relation.columns || ')' END, relation.name
        );
    END LOOP;
END $$;

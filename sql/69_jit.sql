-- Postgres overrates the cost of the fleet views, most of all on tables too small ever to be analysed, and then takes
-- a second or more to compile a query that runs in milliseconds. A choice that someone has made for this database stands.

DO $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_database d
        WHERE d.datname = current_database() AND pg_has_role(d.datdba, 'USAGE') AND NOT EXISTS (
            SELECT FROM pg_db_role_setting s, unnest(s.setconfig) setting
            WHERE s.setdatabase = d.oid AND s.setrole = 0 AND setting LIKE 'jit=%'
        )
    ) THEN
        EXECUTE format('ALTER DATABASE %I SET jit = off', current_database());
    END IF;
END $$;

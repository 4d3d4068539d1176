-- The hub service's own login, which can change nothing except through hubsync's functions.
-- Run it once with psql as the database's owner, before or after the first migration, with HUB_PASSWORD set.
\set ON_ERROR_STOP on
\set password `printenv HUB_PASSWORD`

SELECT :'password' = '' AS unset \gset
\if :unset
    DO $$ BEGIN RAISE 'set HUB_PASSWORD to the password that the hub service is to have'; END $$;
\endif

SELECT 'CREATE ROLE hubsync_hub' WHERE to_regrole('hubsync_hub') IS NULL \gexec
CREATE ROLE hubsync_service LOGIN PASSWORD :'password' IN ROLE hubsync_hub;

-- Leadership. One hub process holds the lease, and every write of its passes the fence first.

-- 15 s: a frozen leader is replaced within 20, and a live one, renewing every 2, outlasts a slow commit.
CREATE OR REPLACE FUNCTION hubsync.lease_end() RETURNS timestamptz
LANGUAGE sql AS $$ SELECT clock_timestamp() + interval '15 seconds' $$;

-- Answers 'leading', 'standby', or 'foreign' where this database mirrors another cluster.
CREATE OR REPLACE FUNCTION hubsync.hub_lead(holder uuid, term uuid, hub_id text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    IF EXISTS (SELECT FROM hubsync.feed f WHERE f.hub_id <> hub_id) THEN
        -- It never takes the lease, so the right hub is not kept waiting.
        INSERT INTO hubsync.claims AS c VALUES (hub_id)
        ON CONFLICT ON CONSTRAINT claims_pkey DO UPDATE SET seen_at = now() WHERE c.seen_at < now() - interval '2 seconds';
        RETURN 'foreign';
    END IF;
    UPDATE hubsync.lease l
    SET holder = holder, term = term, serial = 0, backend = pg_backend_pid(), expires_at = hubsync.lease_end(), synced_at = NULL
    WHERE l.holder = holder OR l.expires_at < clock_timestamp() OR hubsync.backend_gone(l.backend);
    IF NOT FOUND THEN
        RETURN 'standby';
    END IF;
    PERFORM hubsync.feed_advance();
    UPDATE hubsync.feed f SET hub_id = hub_id WHERE f.hub_id IS NULL OR f.hub_id = hub_id;
    IF NOT FOUND THEN
        RAISE 'another cluster has just become this database''s top hub' USING ERRCODE = 'HS001';
    END IF;
    RETURN 'leading';
END $$;

-- The serial catches what the term cannot: a restore or failover that went back within this very term.
CREATE OR REPLACE FUNCTION hubsync.hub_fence(term uuid, serial bigint, synced boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
BEGIN
    UPDATE hubsync.lease l
    SET serial = serial + 1, backend = pg_backend_pid(), expires_at = hubsync.lease_end(),
        synced_at = CASE WHEN synced THEN now() END
    WHERE l.term = term AND l.serial = serial;
    IF NOT FOUND THEN
        RAISE 'no longer leading: another hub process took over, or the database lost commits' USING ERRCODE = 'HS001';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hubsync.hub_resign(term uuid) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE hubsync.lease l SET term = NULL, expires_at = now() WHERE l.term = hub_resign.term
$$;

-- When a leaf's reports count, and the record of when they did not.

-- Believed: the leaf is connected, has listed the kind since it last joined, and has not failed to read it since.
-- `expires_at` is for those who treat a doubt like a silence, and so ride out a restart.
CREATE OR REPLACE VIEW hubsync.report_trust AS
SELECT k.leaf, k.kind, k.api_group, k.state, k.objects, k.serial,
    p.state = 'connected' AND k.doubted_at IS NULL AS believed,
    least(p.last_seen, k.doubted_at) + (SELECT disconnected_after FROM hubsync.settings) AS expires_at
FROM hubsync.report_kinds k JOIN hubsync.presence p USING (leaf);

-- Null where the policy does not apply to the slot's cluster.
CREATE OR REPLACE FUNCTION hubsync.compliance_at(states bytea, slot integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN slot / 2 < length(states) THEN
        CASE (get_byte(states, slot / 2) >> (4 - slot % 2 * 4)) & 15
            WHEN 1 THEN 'compliant' WHEN 2 THEN 'non_compliant' WHEN 3 THEN 'pending' WHEN 4 THEN 'unknown'
        END
    END
$$;

CREATE OR REPLACE FUNCTION hubsync.silence_remember(leaf text, last_known timestamptz) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO history.silences (leaf, valid_from)
    SELECT leaf, last_known + disconnected_after FROM hubsync.settings WHERE last_known + disconnected_after < now()
$$;

-- In the very transaction that makes the leaf connected again, so that its old word never counts for a moment.
CREATE OR REPLACE FUNCTION hubsync.reports_doubt() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hubsync.report_kinds SET state = 'listing', doubted_at = coalesce(OLD.last_seen, now())
    WHERE leaf = NEW.leaf AND doubted_at IS NULL;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hubsync.reports_resume() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hubsync.silence_remember(OLD.leaf, OLD.last_seen);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hubsync.reports_end() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hubsync.silence_remember(OLD.leaf, least(OLD.last_seen, k.doubted_at))
    FROM hubsync.report_kinds k WHERE k.leaf = OLD.leaf AND k.kind = 'Policy';
    DELETE FROM hubsync.policy_states WHERE leaf = OLD.leaf;
    UPDATE history.cluster_slots SET valid_until = clock_timestamp() WHERE leaf = OLD.leaf AND valid_until IS NULL;
    RETURN OLD;
END $$;

CREATE OR REPLACE FUNCTION hubsync.policy_states_remember() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history.policy_states SELECT b.*, greatest(now(), b.valid_from) FROM before b;
    RETURN NULL;
END $$;

-- Made only if absent: replacing a trigger locks its table against the leaves.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'hubsync.leaf_states'::regclass AND tgname = 'reports_doubt') THEN
        CREATE TRIGGER reports_doubt AFTER UPDATE OF holder ON hubsync.leaf_states
        FOR EACH ROW WHEN (NEW.holder IS NOT NULL) EXECUTE FUNCTION hubsync.reports_doubt();
        -- The condition spares a burst of acknowledgements the call.
        CREATE TRIGGER reports_resume AFTER UPDATE OF last_seen ON hubsync.leaf_states
        FOR EACH ROW WHEN (NEW.last_seen > OLD.last_seen + interval '1 second') EXECUTE FUNCTION hubsync.reports_resume();
        CREATE TRIGGER reports_end BEFORE DELETE ON hubsync.leaf_states
        FOR EACH ROW EXECUTE FUNCTION hubsync.reports_end();
        CREATE TRIGGER remember_update AFTER UPDATE ON hubsync.policy_states REFERENCING OLD TABLE AS before
        FOR EACH STATEMENT EXECUTE FUNCTION hubsync.policy_states_remember();
        CREATE TRIGGER remember_delete AFTER DELETE ON hubsync.policy_states REFERENCING OLD TABLE AS before
        FOR EACH STATEMENT EXECUTE FUNCTION hubsync.policy_states_remember();
    END IF;
END $$;

-- One bounded batch of compliance history. Returns whether there may be more.
CREATE OR REPLACE FUNCTION hubsync.hub_prune_compliance(batch integer) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    horizon timestamptz := (SELECT now() - compliance_retention FROM hubsync.settings);
    dropped integer;
BEGIN
    DELETE FROM history.policy_states WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM history.policy_states WHERE valid_until < horizon ORDER BY valid_until LIMIT batch
    ));
    GET DIAGNOSTICS dropped = ROW_COUNT;
    IF dropped = batch THEN
        RETURN true;
    END IF;
    -- A silence stays while a state that it interrupts does, or that state would seem to have held throughout.
    DELETE FROM history.silences WHERE ctid = ANY (ARRAY(
        SELECT s.ctid FROM history.silences s
        WHERE s.valid_until < horizon
            AND NOT EXISTS (SELECT FROM hubsync.policy_states p WHERE p.leaf = s.leaf AND p.valid_from < s.valid_until)
            AND NOT EXISTS (SELECT FROM history.policy_states p WHERE p.leaf = s.leaf AND p.valid_from < s.valid_until)
        LIMIT batch
    ));
    GET DIAGNOSTICS dropped = ROW_COUNT;
    IF dropped = batch THEN
        RETURN true;
    END IF;
    DELETE FROM history.cluster_slots WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM history.cluster_slots WHERE valid_until < horizon LIMIT batch
    ));
    GET DIAGNOSTICS dropped = ROW_COUNT;
    RETURN dropped = batch;
END $$;

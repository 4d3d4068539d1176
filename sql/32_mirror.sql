-- What the hub service writes. It calls each of these behind hub_fence.

-- Stores the settings, and retires every kind but the configured ones, given as "Kind.group".
CREATE OR REPLACE FUNCTION hubsync.hub_configure(settings jsonb, configured text[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    changed boolean;
BEGIN
    UPDATE hubsync.settings s
    SET (delete_after, disconnected_after, history_retention, compliance_retention, reports)
        = (n.delete_after, n.disconnected_after, n.history_retention, n.compliance_retention, n.reports)
    FROM jsonb_populate_record(NULL::hubsync.settings, settings || '{"one": true}') n
    WHERE s IS DISTINCT FROM n;
    changed := FOUND;

    UPDATE hubsync.kinds k
    SET retired = true, former = k.former || k.definition
    WHERE k.definition IS NOT NULL AND NOT k.retired AND k.kind_name || '.' || k.api_group <> ALL (configured);
    IF changed OR FOUND THEN
        PERFORM hubsync.feed_advance(false);
        UPDATE hubsync.feed SET config_revision = revision;
    END IF;
END $$;

-- Before a kind's first row. A definition that it replaces stays in `former` until hub_kind_settle.
CREATE OR REPLACE FUNCTION hubsync.hub_kind_define(
    api_group text, kind_name text, table_name text, definition jsonb, served jsonb
) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    label text := hubsync.kinds_register(api_group, kind_name, table_name);
BEGIN
    UPDATE hubsync.kinds k
    SET definition = definition, served = coalesce(served, k.served), retired = false,
        former = CASE WHEN k.definition <> definition AND NOT k.retired THEN k.former || k.definition ELSE k.former END
    WHERE k.kind = label
        AND (k.definition, k.served, k.retired) IS DISTINCT FROM (definition, coalesce(served, k.served), false);
    IF FOUND THEN
        PERFORM hubsync.feed_advance(false);
        UPDATE hubsync.feed SET config_revision = revision;
    END IF;
    RETURN (SELECT to_jsonb(k) FROM hubsync.kinds k WHERE k.kind = label);
END $$;

-- After a sweep is committed. Null leaves a value as it is.
CREATE OR REPLACE FUNCTION hubsync.hub_kind_settle(kind text, crd_uid text, former jsonb) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE hubsync.kinds k SET crd_uid = coalesce($2, k.crd_uid), former = coalesce($3, k.former) WHERE k.kind = $1
$$;

-- One group commit, with at most one change to a name. `live` are whole objects; `gone` are tombstones, or holds.
-- Index scans are forced, since the plans are kept and the tables may have been empty when they were made.
CREATE OR REPLACE FUNCTION hubsync.hub_write(live jsonb, gone jsonb) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    taken bigint := hubsync.feed_advance(false);
BEGIN
    IF gone <> '[]' THEN
        -- By name, so that an older object of that name, whose deletion was never seen, goes as well.
        UPDATE spec.objects o
        SET deleted = g.hold IS NULL,
            hold = g.hold,
            held_at = CASE WHEN g.hold IS NOT NULL THEN now() END,
            keep = coalesce(g.keep, o.keep),
            deletion_seen = g.seen AND g.id = o.id AND g.hold IS NULL,
            revision = CASE WHEN g.hold IS NULL THEN taken ELSE o.revision END,
            updated_at = CASE WHEN g.hold IS NULL THEN now() ELSE o.updated_at END,
            feed_revision = taken
        FROM jsonb_to_recordset(gone) g (kind text, id uuid, namespace text, name text, hold text, keep boolean, seen boolean)
        WHERE o.kind = g.kind AND o.namespace = g.namespace AND o.name = g.name AND NOT o.deleted
            AND (o.hold IS NULL OR g.hold IS NULL);

        -- A leaf may have a copy of an object that this database never had: one made before a restore.
        INSERT INTO spec.objects (id, kind, namespace, name, directive, leaves, deleted, keep, deletion_seen, revision, feed_revision)
        SELECT g.id, g.kind, g.namespace, g.name, g.directive, '{}', true, g.keep IS TRUE, true, taken, taken
        FROM jsonb_to_recordset(gone)
            g (kind text, id uuid, namespace text, name text, directive text, hold text, keep boolean, seen boolean)
        WHERE g.seen AND g.hold IS NULL
        ON CONFLICT (id, kind) DO NOTHING;
    END IF;

    IF live <> '[]' THEN
        UPDATE spec.objects o
        SET deleted = true, hold = NULL, held_at = NULL, revision = taken, updated_at = now(), feed_revision = taken
        FROM jsonb_to_recordset(live) n (kind text, id uuid, namespace text, name text, new boolean)
        WHERE n.new AND o.kind = n.kind AND o.namespace = n.namespace AND o.name = n.name AND NOT o.deleted AND o.id <> n.id;

        INSERT INTO spec.objects AS o (
            id, kind, namespace, name, directive, payload, digest, size, leaves, leaf_selector, keep, revision, feed_revision
        )
        SELECT n.id, n.kind, n.namespace, n.name, n.directive, n.payload, decode(n.digest, 'hex'), n.size, n.leaves,
            n.selector::jsonpath, n.keep, taken, taken
        FROM jsonb_to_recordset(live) n (
            id uuid, kind text, namespace text, name text, directive text, payload jsonb, digest text, size integer,
            leaves text[], selector text, keep boolean
        )
        ON CONFLICT (id, kind) DO UPDATE
        SET payload = excluded.payload, digest = excluded.digest, size = excluded.size, leaves = excluded.leaves,
            leaf_selector = excluded.leaf_selector, keep = excluded.keep, deleted = false, deletion_seen = false,
            hold = NULL, held_at = NULL, feed_revision = taken,
            generation = o.generation + (o.payload - 'metadata' IS DISTINCT FROM excluded.payload - 'metadata')::integer,
            -- Lifting a hold is news for the leaves, but no new version.
            revision = CASE WHEN o.digest = excluded.digest AND NOT o.deleted THEN o.revision ELSE taken END,
            updated_at = CASE WHEN o.digest = excluded.digest AND NOT o.deleted THEN o.updated_at ELSE now() END;
    END IF;
    RETURN taken;
END $$;

-- Makes the stored problems equal to these.
CREATE OR REPLACE FUNCTION hubsync.hub_problems_put(problems jsonb) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    WITH given AS (
        SELECT * FROM jsonb_to_recordset(problems) p (kind text, namespace text, name text, cause text, message text)
    ), cleared AS (
        DELETE FROM hubsync.hub_problems
        WHERE (kind, namespace, name, cause) NOT IN (SELECT kind, namespace, name, cause FROM given)
    )
    INSERT INTO hubsync.hub_problems AS p (kind, namespace, name, cause, message)
    SELECT * FROM given EXCEPT SELECT kind, namespace, name, cause, message FROM hubsync.hub_problems
    ON CONFLICT (key) DO UPDATE SET message = excluded.message
$$;

-- The questions that fleet.deliveries asks about a few of its rows. As subqueries, the planner would charge them to
-- every row, and then spend seconds on compiling the view.

-- Whether a newer row has this tombstone's name.
CREATE OR REPLACE FUNCTION hubsync.view_superseded(kind text, namespace text, name text, revision bigint, id uuid) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER COST 1 SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM spec.objects n
        WHERE (n.kind, n.namespace, n.name) = ($1, $2, $3) AND (NOT n.deleted OR (n.revision, n.id) > ($4, $5))
    );
END $$;

-- Whether a namespace's overrides differ from those at a ceiling.
CREATE OR REPLACE FUNCTION hubsync.view_overrides_changed(namespace text, ceiling bigint) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER COST 1 SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM hubsync.placements p
        LEFT JOIN history.placements q ON q.namespace = p.namespace AND q.revision <= $2 AND $2 < q.until_revision
        WHERE p.namespace = $1 AND p.overrides IS DISTINCT FROM q.overrides
    );
END $$;

-- Whether an object's own annotations, as they are now, allow a leaf.
CREATE OR REPLACE FUNCTION hubsync.view_targets(kind text, id uuid, leaf text) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER COST 1 SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM spec.objects o, hubsync.leaves l
        WHERE (o.kind, o.id, l.name) = ($1, $2, $3) AND hubsync.selects(o.leaves, o.leaf_selector, l.name, l.labels)
    );
END $$;

-- Whether some version, placement and labels since a cursor put the name on the leaf. Under a stage, whose ceiling
-- at that cursor is not known, any version counts.
CREATE OR REPLACE FUNCTION hubsync.view_may_hold(kind text, namespace text, name text, leaf text, since bigint, staged boolean) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER COST 1 SET search_path = pg_catalog, pg_temp SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM spec.objects o
        LEFT JOIN hubsync.placements p ON p.namespace = o.directive
        JOIN hubsync.leaves l ON l.name = $4
        JOIN hubsync.leaf_states s ON s.leaf = l.name,
        LATERAL (
            SELECT o.leaves, o.leaf_selector, o.updated_at, NULL::bigint WHERE NOT o.deleted
            UNION ALL
            SELECT h.leaves, h.leaf_selector, h.valid_from, h.until_revision FROM history.objects h
            WHERE h.id = o.id AND h.kind = o.kind AND NOT h.deleted AND (h.until_revision > since OR staged)
            UNION ALL
            -- A tombstone outlasts its history.
            SELECT o.leaves, o.leaf_selector, o.created_at, o.revision WHERE o.deleted AND o.revision > since
        ) version (leaves, selector, stored_at, until_revision),
        LATERAL (
            SELECT p.leaves, p.selector, p.revision
            UNION ALL
            SELECT q.leaves, q.selector, q.revision FROM history.placements q
            WHERE q.namespace = p.namespace AND q.until_revision > since
            UNION ALL
            -- Before its first directive, a namespace went everywhere.
            SELECT NULL, NULL, NULL
            WHERE (SELECT least(p.revision, min(q.revision)) FROM history.placements q WHERE q.namespace = p.namespace)
                > greatest(since, (SELECT least(o.revision, min(h.revision)) FROM history.objects h WHERE h.id = o.id))
        ) placement,
        LATERAL (
            SELECT l.labels UNION ALL SELECT b.labels FROM history.labels b WHERE b.leaf = l.name AND b.until_revision > since
        ) had
        WHERE (o.kind, o.namespace, o.name) = ($1, $2, $3)
            -- A leaf stops acting 25 s after its last answer, so it never had what came later.
            AND version.stored_at < s.last_seen + interval '30 seconds'
            AND (staged OR (placement.revision >= version.until_revision) IS NOT TRUE)
            AND hubsync.selects(version.leaves, version.selector, l.name, had.labels)
            AND hubsync.selects(placement.leaves, placement.selector, l.name, had.labels)
    );
END $$;

-- A leaf's earlier labels are kept for view_may_hold.
CREATE OR REPLACE FUNCTION hubsync.labels_remember() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history.labels SELECT name, OLD.labels, feed_revision FROM hubsync.leaves WHERE name = OLD.name;
    RETURN NULL;
END $$;

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'hubsync.leaves'::regclass AND tgname = 'remember') THEN
        -- Deferred, since the change takes its revision last.
        CREATE CONSTRAINT TRIGGER remember AFTER UPDATE ON hubsync.leaves INITIALLY DEFERRED
        FOR EACH ROW WHEN (OLD.labels <> NEW.labels) EXECUTE FUNCTION hubsync.labels_remember();
    END IF;
END $$;

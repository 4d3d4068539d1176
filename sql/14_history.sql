-- History: whatever moves a row's revision leaves the version before it here.

CREATE OR REPLACE FUNCTION hubsync.objects_remember() RETURNS trigger
LANGUAGE plpgsql SET enable_nestloop = off SET enable_hashjoin = on AS $$
BEGIN
    -- The plan is kept from the first batch, and a nested loop made for one row is quadratic for thousands.
    INSERT INTO history.objects (
        id, payload, deleted, kind, namespace, name, generation, revision, until_revision, valid_from, valid_until,
        digest, size, directive, leaves, leaf_selector, keep
    )
    SELECT o.id, o.payload, o.deleted, o.kind, o.namespace, o.name, o.generation, o.revision, n.revision, o.updated_at,
        n.updated_at, o.digest, o.size, o.directive, o.leaves, o.leaf_selector, o.keep
    FROM before o JOIN after n USING (id, kind)
    WHERE o.revision <> n.revision;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hubsync.placements_remember() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history.placements (namespace, spec, leaves, selector, overrides, rollout, revision, until_revision, valid_until)
    VALUES (OLD.namespace, OLD.spec, OLD.leaves, OLD.selector, OLD.overrides, OLD.rollout, OLD.revision, NEW.revision, now());
    RETURN NULL;
END $$;

-- Made only if absent: replacing a trigger locks its table against the hub.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'spec.objects'::regclass AND tgname = 'remember') THEN
        CREATE TRIGGER remember AFTER UPDATE ON spec.objects REFERENCING OLD TABLE AS before NEW TABLE AS after
        FOR EACH STATEMENT EXECUTE FUNCTION hubsync.objects_remember();
    END IF;
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'hubsync.placements'::regclass AND tgname = 'remember') THEN
        CREATE TRIGGER remember AFTER UPDATE ON hubsync.placements
        FOR EACH ROW WHEN (OLD.revision <> NEW.revision) EXECUTE FUNCTION hubsync.placements_remember();
    END IF;
END $$;

-- The oldest revision at which some stage may see each staged namespace: now, or after a rollback or an undo.
CREATE OR REPLACE VIEW hubsync.stage_floors AS
SELECT r.namespace, least(r.oldest, (SELECT min(ceiling) FROM hubsync.stages s WHERE s.namespace = r.namespace)) AS revision
FROM hubsync.rollouts r;

-- One bounded batch. Returns whether there may be more.
CREATE OR REPLACE FUNCTION hubsync.hub_prune(batch integer) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    horizon timestamptz := (SELECT now() - history_retention FROM hubsync.settings);
    versions integer;
    tombstones integer;
BEGIN
    -- An undo locks its row before it reads `oldest`, so history goes only once no undo can ask for it.
    UPDATE hubsync.rollouts r SET oldest = due.revision
    FROM (
        SELECT r.namespace, e.revision
        FROM hubsync.rollouts r, LATERAL (
            SELECT max(e.revision) AS revision FROM history.rollouts e
            WHERE e.namespace = r.namespace AND e.at < horizon AND e.event IN ('completed', 'promoted')
                AND e.revision <= coalesce(r.previous, r.good)
        ) e
        WHERE e.revision > r.oldest FOR NO KEY UPDATE OF r SKIP LOCKED
    ) due
    WHERE r.namespace = due.namespace;
    DELETE FROM history.rollouts e
    WHERE e.at < horizon AND NOT EXISTS (SELECT FROM hubsync.rollouts r WHERE r.namespace = e.namespace AND r.oldest <= e.revision);

    DELETE FROM history.objects WHERE ctid = ANY (ARRAY(
        SELECT h.ctid FROM history.objects h
        WHERE h.valid_until < horizon AND NOT EXISTS (
            SELECT FROM hubsync.stage_floors f WHERE f.namespace = h.directive AND f.revision < h.until_revision
        )
        ORDER BY h.valid_until LIMIT batch
    ));
    GET DIAGNOSTICS versions = ROW_COUNT;

    DELETE FROM history.placements h
    WHERE h.valid_until < horizon AND NOT EXISTS (
        SELECT FROM hubsync.stage_floors f WHERE f.namespace = h.namespace AND f.revision < h.until_revision
    );

    UPDATE spec.objects o SET payload = NULL
    FROM (SELECT id, kind FROM spec.objects WHERE deleted AND payload IS NOT NULL AND updated_at < horizon LIMIT batch) old
    WHERE o.id = old.id AND o.kind = old.kind AND o.deleted;
    GET DIAGNOSTICS tombstones = ROW_COUNT;
    RETURN batch IN (versions, tombstones);
END $$;

-- What each leaf should do about each row. Pulls, deliveries and previews all read this one definition.

-- Selectors arrive compiled to jsonpath, so SQL has no selector logic of its own.
CREATE OR REPLACE FUNCTION hubsync.selects(leaves text[], selector jsonpath, leaf text, labels jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (leaves IS NULL OR leaf = ANY (leaves)) AND (selector IS NULL OR (labels @@ selector) IS TRUE)
$$;

-- The overrides that apply to one object on one leaf. Not inlined, so that a pull without any pays nothing for them.
CREATE OR REPLACE FUNCTION hubsync.patches(overrides jsonb, kind text, name text, leaf text, labels jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN (
        SELECT jsonb_agg(e.override -> 'patch' ORDER BY e.n)
        FROM jsonb_array_elements(overrides) WITH ORDINALITY e (override, n)
        WHERE e.override ->> 'kind' IN (kind, split_part(kind, '.', 1))
            AND coalesce(e.override ->> 'name', name) = name
            AND hubsync.selects(NULL, (e.override ->> 'selector')::jsonpath, leaf, labels)
    );
END $$;

-- It changes with what the copy should be.
CREATE OR REPLACE FUNCTION hubsync.tag(digest bytea, patches jsonb, labels jsonb) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN patches IS NULL THEN encode(digest, 'hex') ELSE md5(digest::text || patches::text || labels::text) END;
END $$;

-- A row for every leaf and object: always filter it by one or the other.
--   present    the leaf should hold this version
--   held       it must not touch its copy
--   deleted    the version that it sees is a tombstone
--   withdrawn  the object is not placed on it, or did not exist yet at its stage
CREATE OR REPLACE VIEW hubsync.verdicts AS
SELECT
    l.name AS leaf, o.kind, o.id, o.namespace, o.name, o.directive,
    CASE
        WHEN o.hold IS NOT NULL OR s.frozen THEN 'held'
        WHEN v.deleted THEN 'deleted'
        WHEN v.deleted IS NULL OR NOT w.placed THEN 'withdrawn'
        ELSE 'present'
    END AS verdict,
    w.placed,
    v.revision,
    CASE WHEN h.id IS NULL THEN o.payload ELSE h.payload END AS payload,
    x.digest,
    coalesce(h.size, o.size) AS size,
    x.patches,
    hubsync.tag(x.digest, x.patches, l.labels) AS tag,
    o.keep OR h.keep IS TRUE AS keep,
    s.name AS stage,
    s.ceiling,
    o.deleted AS hub_deleted,
    o.revision AS hub_revision,
    o.updated_at AS hub_updated_at,
    o.feed_revision AS object_feed_revision,
    -- The cursor that a leaf needs, to know all this.
    greatest(o.feed_revision, p.revision, l.feed_revision, s.feed_revision) AS feed_revision
FROM hubsync.leaves l
CROSS JOIN spec.objects o
LEFT JOIN hubsync.placements p ON p.namespace = o.directive
LEFT JOIN LATERAL (
    SELECT s.name, s.ceiling, s.feed_revision,
        s.trusted_at < (SELECT resynced_at FROM hubsync.leaf_states WHERE leaf = l.name) AS frozen
    FROM hubsync.stages s
    WHERE p.rollout IS NOT NULL AND s.namespace = p.namespace AND hubsync.selects(NULL, s.selector, l.name, l.labels)
    ORDER BY s.position LIMIT 1
) s ON true
-- The object and the directive as they stood at the ceiling, where they have changed since.
LEFT JOIN LATERAL (
    SELECT h.* FROM history.objects h
    WHERE o.revision > s.ceiling AND h.id = o.id AND h.kind = o.kind AND h.revision <= s.ceiling
    ORDER BY h.revision DESC LIMIT 1
) h ON true
LEFT JOIN LATERAL (
    SELECT q.* FROM history.placements q
    WHERE p.revision > s.ceiling AND q.namespace = p.namespace AND q.revision <= s.ceiling
    ORDER BY q.revision DESC LIMIT 1
) q ON true
CROSS JOIN LATERAL (
    SELECT
        CASE WHEN o.revision > s.ceiling THEN h.deleted ELSE o.deleted END AS deleted,
        CASE WHEN o.revision > s.ceiling THEN h.revision ELSE o.revision END AS revision,
        CASE WHEN p.revision > s.ceiling THEN q.overrides ELSE p.overrides END AS overrides
) v
CROSS JOIN LATERAL (
    SELECT coalesce(h.digest, o.digest) AS digest, hubsync.patches(v.overrides, o.kind, o.name, l.name, l.labels) AS patches
) x
CROSS JOIN LATERAL (
    -- Narrowing is not staged: both the staged and the current placement must allow it.
    SELECT hubsync.selects(p.leaves, p.selector, l.name, l.labels)
        AND hubsync.selects(o.leaves, o.leaf_selector, l.name, l.labels)
        AND hubsync.selects(q.leaves, q.selector, l.name, l.labels)
        AND hubsync.selects(h.leaves, h.leaf_selector, l.name, l.labels) AS placed
) w;

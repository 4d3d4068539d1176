-- NamespacePlacements, as the hub service read them.

-- Sets one directive. `directive` is null for none, which selects every leaf.
CREATE OR REPLACE FUNCTION hubsync.placements_set(namespace text, directive jsonb, revision bigint) RETURNS void
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    before hubsync.placements := (SELECT p FROM hubsync.placements p WHERE p.namespace = $1);
BEGIN
    INSERT INTO hubsync.placements (namespace, uid, generation, spec, leaves, selector, overrides, rollout, revision, deleted)
    SELECT $1, d.uid, d.generation, d.spec, d.leaves, d.selector::jsonpath, nullif(d.overrides, '[]'), d.rollout, $3, $2 IS NULL
    FROM jsonb_to_record(coalesce($2, '{}'))
        d (uid text, generation bigint, spec jsonb, leaves text[], selector text, overrides jsonb, rollout jsonb)
    ON CONFLICT (namespace) DO UPDATE
    SET (uid, generation, spec, leaves, selector, overrides, rollout, revision, deleted, updated_at, hold, held_at) = (
        excluded.uid, excluded.generation, excluded.spec, excluded.leaves, excluded.selector, excluded.overrides,
        excluded.rollout, excluded.revision, excluded.deleted, now(), NULL, NULL
    );
    PERFORM hubsync.rollouts_define(before, p) FROM hubsync.placements p WHERE p.namespace = $1;
    UPDATE hubsync.feed SET placements_revision = $3;
END $$;

-- A directive that is gone from the hub stays in force under the given hold: see hub_placements_lift.
CREATE OR REPLACE FUNCTION hubsync.hub_placements_put(directives jsonb, gone text[], hold text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    taken bigint := hubsync.feed_advance(false);
BEGIN
    PERFORM hubsync.placements_set(d ->> 'namespace', d, taken) FROM jsonb_array_elements(directives) d;
    UPDATE hubsync.placements p SET hold = hold, held_at = now()
    WHERE p.namespace = ANY (gone) AND NOT p.deleted AND p.hold IS NULL;
END $$;

-- Removed directives whose namespace has nothing left to widen, now or at any stage.
CREATE OR REPLACE VIEW hubsync.spent_placements AS
SELECT p.namespace
FROM hubsync.placements p
CROSS JOIN LATERAL (SELECT min(ceiling) AS revision FROM hubsync.stages s WHERE s.namespace = p.namespace) f
WHERE p.hold = 'removed' AND NOT EXISTS (
    SELECT FROM spec.objects o
    WHERE o.namespace IN (p.namespace, '') AND o.directive = p.namespace AND (NOT o.deleted OR o.revision > f.revision)
);

CREATE OR REPLACE FUNCTION hubsync.hub_placements_lift() RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT hubsync.placements_set(namespace, NULL, hubsync.feed_advance(false)) FROM hubsync.spent_placements
$$;

CREATE OR REPLACE VIEW fleet.namespace_placements AS
SELECT p.namespace, p.uid, p.generation, p.revision, p.spec -> 'leafSelector' AS leaf_selector, p.leaves AS named_leaves,
    coalesce(l.selected, '{}') AS selected, coalesce(l.unselected, '{}') AS unselected,
    ARRAY(SELECT n FROM (SELECT unnest(p.leaves) EXCEPT SELECT name FROM hubsync.leaves) u (n) ORDER BY n COLLATE "C")
        AS unknown_leaves,
    p.hold IS NOT NULL AS held
FROM hubsync.placements p
CROSS JOIN LATERAL (
    SELECT array_agg(l.name ORDER BY l.name COLLATE "C") FILTER (WHERE s.selected) AS selected,
        array_agg(l.name ORDER BY l.name COLLATE "C") FILTER (WHERE NOT s.selected) AS unselected
    FROM hubsync.leaves l, LATERAL (SELECT hubsync.selects(p.leaves, p.selector, l.name, l.labels)) s (selected)
) l
WHERE NOT p.deleted;

COMMENT ON VIEW fleet.namespace_placements IS 'Each NamespacePlacement in force, with the leaves that it selects.';
COMMENT ON COLUMN fleet.namespace_placements.namespace IS 'The namespace that it governs.';
COMMENT ON COLUMN fleet.namespace_placements.uid IS 'Its UID on the hub.';
COMMENT ON COLUMN fleet.namespace_placements.generation IS 'The generation on the hub that is in force.';
COMMENT ON COLUMN fleet.namespace_placements.revision IS 'The revision at which it last changed.';
COMMENT ON COLUMN fleet.namespace_placements.leaf_selector IS 'Its spec.leafSelector, if any.';
COMMENT ON COLUMN fleet.namespace_placements.named_leaves IS 'Its spec.leaves, if any.';
COMMENT ON COLUMN fleet.namespace_placements.selected IS 'Registered leaves that it names or matches, sorted.';
COMMENT ON COLUMN fleet.namespace_placements.unselected IS 'The other registered leaves, sorted.';
COMMENT ON COLUMN fleet.namespace_placements.unknown_leaves IS 'Names in spec.leaves that are not registered.';
COMMENT ON COLUMN fleet.namespace_placements.held IS 'It is gone from the hub, and in force until its hold is confirmed.';

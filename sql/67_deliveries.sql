-- How each object stands on each leaf: derived from the leaf's cursor and exceptions, and never from its silence.

CREATE OR REPLACE FUNCTION hubsync.labels_remember() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history.labels VALUES (OLD.name, OLD.labels, NEW.feed_revision);
    RETURN NULL;
END $$;

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'hubsync.leaves'::regclass AND tgname = 'remember') THEN
        CREATE TRIGGER remember AFTER UPDATE ON hubsync.leaves
        FOR EACH ROW WHEN (OLD.labels <> NEW.labels) EXECUTE FUNCTION hubsync.labels_remember();
    END IF;
END $$;

-- How far each leaf has come. `reached` is null unless it is vouched for; `doubt` says why its word does not count.
CREATE OR REPLACE VIEW hubsync.progress AS
SELECT l.name AS leaf, l.labels, p.state, p.last_seen, s.version, s.waiting,
    CASE WHEN s.revision <= e.last_revision THEN s.revision END AS reached,
    CASE
        WHEN p.state = 'never_seen' THEN 'the leaf has never connected'
        WHEN p.state = 'disconnected' THEN 'the leaf is disconnected'
        WHEN s.waiting THEN 'the leaf waits for a hub service to complete a sync'
        WHEN NOT s.complete THEN 'the leaf''s report is not complete'
        WHEN (s.revision <= e.last_revision) IS NOT TRUE THEN 'this database cannot vouch for the leaf''s cursor'
    END AS doubt
FROM hubsync.leaves l
JOIN hubsync.presence p ON p.leaf = l.name
LEFT JOIN hubsync.leaf_states s ON s.leaf = l.name
LEFT JOIN hubsync.vouched e ON e.epoch = s.epoch;

-- Each subquery sits behind a test that few rows pass, so a row that is simply applied runs none.
CREATE OR REPLACE VIEW fleet.deliveries AS
SELECT v.kind, v.namespace, v.name, v.leaf,
    CASE d.reason
        WHEN 'held' THEN 'paused'
        WHEN 'suspended' THEN 'paused'
        WHEN 'doubted' THEN 'unknown'
        WHEN 'staged' THEN 'pending'
        WHEN 'behind' THEN 'pending'
        WHEN 'leaving' THEN 'deleting'
        WHEN 'not_ready' THEN 'applied'
        WHEN 'broken' THEN 'applied'
        WHEN 'orphan' THEN 'conflict'
        ELSE d.reason
    END AS state,
    CASE d.reason
        WHEN 'held' THEN CASE WHEN v.stage IS NULL
            THEN 'held: see "hubsync holds list"'
            ELSE format('held, or frozen in stage %s: see "hubsync holds list" and "hubsync rollout status"', v.stage)
        END
        WHEN 'doubted' THEN coalesce(g.doubt, nullif(k.message, ''), 'the leaf is still listing this kind')
        WHEN 'staged' THEN format('%s waits for stage %s, which is at revision %s',
            CASE WHEN v.hub_deleted THEN 'the deletion' ELSE 'the change' END, v.stage, v.ceiling)
        WHEN 'behind' THEN format('the leaf is at revision %s, and needs %s', g.reached, v.feed_revision)
        WHEN 'leaving' THEN concat_ws('; ',
            CASE WHEN v.verdict = 'deleted' THEN 'deleted on the hub' ELSE 'no longer placed on this leaf' END,
            CASE WHEN v.keep THEN 'the copy is to be kept, unmanaged' END, g.doubt)
        WHEN 'not_ready' THEN 'not ready: ' || x.message
        WHEN 'broken' THEN 'broken: ' || x.message
        ELSE nullif(x.message, '')
    END AS message,
    v.revision, v.stage,
    CASE WHEN d.reason IN ('not_ready', 'broken') THEN false WHEN d.reason = 'applied' AND v.stage IS NOT NULL THEN true END
        AS healthy
FROM hubsync.verdicts v
JOIN hubsync.progress g ON g.leaf = v.leaf
LEFT JOIN hubsync.placements p ON p.namespace = v.directive
LEFT JOIN hubsync.exceptions x ON (x.leaf, x.kind, x.namespace, x.name) = (v.leaf, v.kind, v.namespace, v.name)
LEFT JOIN hubsync.exceptions k ON (k.leaf, k.kind) = (v.leaf, v.kind) AND k.namespace = '' AND k.name = ''
CROSS JOIN LATERAL (
    SELECT CASE
        -- Delivery goes by name, so the newest row of a name answers for all.
        WHEN v.hub_deleted AND EXISTS (
            SELECT FROM spec.objects n
            WHERE (n.kind, n.namespace, n.name) = (v.kind, v.namespace, v.name)
                AND (NOT n.deleted OR (n.revision, n.id) > (v.hub_revision, v.id))
        ) THEN NULL
        WHEN v.verdict = 'held' AND v.placed AND NOT v.hub_deleted THEN 'held'
        WHEN v.verdict = 'present' AND (g.doubt IS NOT NULL OR k.leaf IS NOT NULL) THEN 'doubted'
        WHEN v.verdict = 'present' THEN CASE
            WHEN v.hub_revision > v.ceiling THEN 'staged'
            WHEN p.revision > v.ceiling AND p.overrides IS DISTINCT FROM (
                SELECT q.overrides FROM history.placements q
                WHERE q.namespace = p.namespace AND q.revision <= v.ceiling ORDER BY q.revision DESC LIMIT 1
            ) THEN 'staged'
            WHEN g.reached < v.feed_revision THEN 'behind'
            ELSE coalesce(x.state, 'applied')
        END
        -- New, or newly placed, above the ceiling.
        WHEN greatest(v.hub_revision, p.revision) > v.ceiling AND NOT v.hub_deleted AND (
            SELECT hubsync.selects(p.leaves, p.selector, v.leaf, g.labels) AND hubsync.selects(o.leaves, o.leaf_selector, v.leaf, g.labels)
            FROM spec.objects o WHERE o.id = v.id AND o.kind = v.kind
        ) THEN 'staged'
        WHEN x.state <> 'orphan' THEN
            CASE WHEN g.doubt IS NULL AND x.state NOT IN ('pending', 'not_ready', 'broken') THEN x.state ELSE 'leaving' END
        WHEN g.last_seen IS NULL OR (g.reached >= v.feed_revision AND k.leaf IS NULL AND g.doubt IS NULL) THEN NULL
        WHEN g.reached >= v.feed_revision AND k.leaf IS NULL AND g.state = 'disconnected' THEN NULL
        -- It may have a copy if, since its cursor, some version, placement and labels put the name on it.
        WHEN EXISTS (
            SELECT
            FROM (SELECT CASE WHEN k.leaf IS NULL THEN coalesce(g.reached, 0) ELSE 0 END) c (since), spec.objects o,
            LATERAL (
                SELECT o.leaves, o.leaf_selector, o.updated_at WHERE NOT o.deleted
                UNION ALL
                SELECT h.leaves, h.leaf_selector, h.valid_from FROM history.objects h
                WHERE h.id = o.id AND h.kind = o.kind AND NOT h.deleted AND (h.until_revision > c.since OR v.stage IS NOT NULL)
                UNION ALL
                -- A tombstone outlasts its history.
                SELECT o.leaves, o.leaf_selector, o.created_at WHERE o.deleted AND o.revision > c.since
            ) version (leaves, selector, stored_at),
            LATERAL (
                SELECT p.leaves, p.selector
                UNION ALL
                SELECT q.leaves, q.selector FROM history.placements q WHERE q.namespace = p.namespace AND q.until_revision > c.since
                UNION ALL
                -- Before its first directive, a namespace went everywhere.
                SELECT NULL, NULL
                WHERE (
                    SELECT least(p.revision, min(q.revision)) FROM history.placements q WHERE q.namespace = p.namespace
                ) > greatest(c.since, (SELECT least(o.revision, min(h.revision)) FROM history.objects h WHERE h.id = o.id))
            ) placement,
            LATERAL (
                SELECT g.labels UNION ALL SELECT b.labels FROM history.labels b WHERE b.leaf = v.leaf AND b.until_revision > c.since
            ) had
            WHERE (o.kind, o.namespace, o.name) = (v.kind, v.namespace, v.name)
                -- A leaf stops acting 25 s after its last answer, so it never had what came later.
                AND version.stored_at < g.last_seen + interval '30 seconds'
                AND hubsync.selects(version.leaves, version.selector, v.leaf, had.labels)
                AND hubsync.selects(placement.leaves, placement.selector, v.leaf, had.labels)
        ) THEN CASE WHEN v.verdict = 'held' THEN 'held' ELSE 'leaving' END
    END AS reason
    OFFSET 0  -- or it would be worked out again at each use
) d
WHERE d.reason IS NOT NULL;

SELECT hubsync.describe('fleet.deliveries',
    'Each object on each leaf that should hold it, or may still. In a large fleet, filter it by object or by leaf.',
    'kind', 'The object''s kind.',
    'namespace', 'Its namespace, or empty for a cluster-scoped object.',
    'name', 'Its name.',
    'leaf', 'The leaf.',
    'state', 'applied, pending, failed, conflict, deleting, paused or unknown.',
    'message', 'Why, unless all is well.',
    'revision', 'The version that the leaf should hold: under a rollout, its stage''s.',
    'stage', 'The leaf''s stage, if the namespace has a rollout.',
    'healthy', 'Whether the applied copy is ready. Leaves judge that only under a rollout, so it is otherwise null.');

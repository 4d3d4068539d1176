-- How each object stands on each leaf: derived from the leaf's cursor and exceptions, and never from its silence.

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

-- Each view_* function sits behind a test that few rows pass, so a row that is simply applied runs none.
-- The test must be false, not null: AND goes on past a null.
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
        WHEN v.hub_deleted AND hubsync.view_superseded(v.kind, v.namespace, v.name, v.hub_revision, v.id) THEN NULL
        -- The usual case comes first, since the verdict is worked out again at each mention.
        WHEN v.verdict = 'present' THEN CASE
            WHEN g.doubt IS NOT NULL OR k.leaf IS NOT NULL THEN 'doubted'
            WHEN v.hub_revision > v.ceiling THEN 'staged'
            WHEN (p.revision > v.ceiling) IS TRUE AND hubsync.view_overrides_changed(p.namespace, v.ceiling) THEN 'staged'
            WHEN g.reached < v.feed_revision THEN 'behind'
            ELSE coalesce(x.state, 'applied')
        END
        WHEN v.verdict = 'held' AND v.placed AND NOT v.hub_deleted THEN 'held'
        -- New, or newly placed, above the ceiling.
        WHEN (greatest(v.hub_revision, p.revision) > v.ceiling) IS TRUE AND NOT v.hub_deleted
            AND hubsync.selects(p.leaves, p.selector, v.leaf, g.labels) AND hubsync.view_targets(v.kind, v.id, v.leaf) THEN 'staged'
        WHEN x.state <> 'orphan' THEN
            CASE WHEN g.doubt IS NULL AND x.state NOT IN ('pending', 'not_ready', 'broken') THEN x.state ELSE 'leaving' END
        WHEN g.last_seen IS NULL OR (g.reached >= v.feed_revision AND k.leaf IS NULL AND g.doubt IS NULL) THEN NULL
        WHEN g.reached >= v.feed_revision AND k.leaf IS NULL AND g.state = 'disconnected' THEN NULL
        WHEN hubsync.view_may_hold(
            v.kind, v.namespace, v.name, v.leaf, CASE WHEN k.leaf IS NULL THEN coalesce(g.reached, 0) ELSE 0 END, v.stage IS NOT NULL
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

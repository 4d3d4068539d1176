-- Whether a stage is healthy: from each leaf's cursor and exceptions, so at a cost by leaf and never by object.

-- Each staged namespace's latest change on the hub.
CREATE OR REPLACE VIEW hubsync.rollout_heads AS
SELECT r.namespace, greatest(r.edited, r.good, r.target, (
    SELECT max(o.revision) FROM spec.objects o WHERE o.namespace IN (r.namespace, '') AND o.directive = r.namespace
)) AS revision
FROM hubsync.rollouts r;

-- The leaves that a namespace is placed on, both now and at their stage's ceiling.
CREATE OR REPLACE VIEW hubsync.stage_members AS
SELECT p.namespace, l.name AS leaf, s.position, s.name AS stage, s.trusted_at, s.opened_at,
    greatest(s.opened_revision, l.feed_revision) AS needs, s.ceiling
FROM hubsync.placements p
JOIN hubsync.leaves l ON hubsync.selects(p.leaves, p.selector, l.name, l.labels)
CROSS JOIN LATERAL (
    SELECT * FROM hubsync.stages s
    WHERE s.namespace = p.namespace AND hubsync.selects(NULL, s.selector, l.name, l.labels) ORDER BY s.position LIMIT 1
) s
WHERE p.rollout IS NOT NULL AND ((p.revision > s.ceiling) IS NOT TRUE OR (
    SELECT hubsync.selects(q.leaves, q.selector, l.name, l.labels) FROM history.placements q
    WHERE q.namespace = p.namespace AND q.revision <= s.ceiling ORDER BY q.revision DESC LIMIT 1
));

-- Frozen leaves that no approval covers. A leaf that the directive has only just selected counts too.
CREATE OR REPLACE VIEW hubsync.frozen_leaves AS
SELECT r.namespace, t.leaf, t.resynced_at
FROM hubsync.rollouts r
JOIN hubsync.placements p USING (namespace)
JOIN hubsync.leaf_states t ON t.resynced_at > coalesce(r.thaw_at, '-infinity')
JOIN hubsync.leaves l ON l.name = t.leaf
WHERE hubsync.selects(p.leaves, p.selector, l.name, l.labels) AND t.resynced_at > (
    SELECT s.trusted_at FROM hubsync.stages s
    WHERE s.namespace = r.namespace AND hubsync.selects(NULL, s.selector, l.name, l.labels) ORDER BY s.position LIMIT 1
);

-- Leaves say nothing of a held row, and would all apply its untried version at once when the hold ends.
CREATE OR REPLACE VIEW hubsync.untried_holds AS
SELECT r.namespace, o.kind, o.name
FROM hubsync.rollouts r JOIN spec.objects o ON o.directive = r.namespace
WHERE o.hold IS NOT NULL AND o.revision > coalesce(r.good, 0);

-- A Policy's status does not say which spec it is about, so what it said before gets time to be replaced.
CREATE OR REPLACE VIEW hubsync.rollout_policies AS
SELECT r.namespace, o.changed,
    make_interval(secs => CASE WHEN o.live THEN (p.rollout ->> 'policySettle')::float8 ELSE 0 END) AS settle
FROM hubsync.rollouts r
JOIN hubsync.placements p USING (namespace)
CROSS JOIN LATERAL (
    SELECT jsonb_object_agg(o.id, o.revision) FILTER (WHERE o.revision > coalesce(r.good, 0)) AS changed,
        bool_or(NOT o.deleted OR o.revision > r.target) AS live
    FROM spec.objects o WHERE o.kind = 'Policy' AND o.namespace = r.namespace
) o;

CREATE OR REPLACE VIEW hubsync.stage_health AS
SELECT m.namespace, m.position, m.stage, m.leaf, h.health,
    CASE h.health
        WHEN 'frozen' THEN 'frozen since the database lost commits'
        WHEN 'paused' THEN coalesce(k.message, x.message, 'the leaf is paused or held')
        WHEN 'silent' THEN g.doubt
        WHEN 'applying' THEN coalesce(g.doubt, 'it has not applied its stage''s revision yet')
        ELSE coalesce(x.message, c.message)
    END AS message,
    g.last_seen
FROM hubsync.rollout_policies p
CROSS JOIN LATERAL (
    SELECT min(format('%s/%s is held with a change untried: see "hubsync holds list"', u.kind, u.name)) AS message
    FROM hubsync.untried_holds u WHERE u.namespace = p.namespace
) k
JOIN hubsync.stage_members m USING (namespace)
JOIN hubsync.progress g USING (leaf)
LEFT JOIN hubsync.leaf_states t USING (leaf)
LEFT JOIN LATERAL (
    SELECT x.state, format('%s: %s', concat_ws('/', x.kind, nullif(x.name, '')), coalesce(nullif(x.message, ''), x.state)) AS message,
        -- A refusal gets a few retries: an API server that restarts has not failed the revision.
        x.state = 'broken' OR (x.state IN ('failed', 'conflict') AND greatest(x.since, m.opened_at) < now() - interval '5 seconds')
            AS failed
    FROM hubsync.exceptions x
    WHERE x.leaf = m.leaf AND x.state <> 'orphan' AND (x.namespace = m.namespace OR (
        -- The Namespace itself, or a whole kind of which the namespace has objects.
        x.namespace = '' AND x.name IN (m.namespace, '') AND EXISTS (
            SELECT FROM spec.objects o
            WHERE o.kind = x.kind AND o.namespace IN (m.namespace, '') AND o.directive = m.namespace
                AND (NOT o.deleted OR o.revision > (SELECT good FROM hubsync.rollouts r WHERE r.namespace = m.namespace))
        )
    ))
    ORDER BY failed DESC, x.state IN ('paused', 'suspended'), x.kind, x.name LIMIT 1
) x ON true
LEFT JOIN LATERAL (
    -- Only while a revision is unproven does the leaf have a baseline.
    SELECT w.worse, format('Policy/%s: %s', c.name, CASE WHEN w.worse
        THEN format('%s non-compliant cluster(s), up from %s', c.non_compliant, was.count)
        ELSE 'its compliance has not been reported for this revision'
    END) AS message
    FROM hubsync.baselines b JOIN hubsync.believed_counts c USING (namespace, leaf),
        LATERAL (SELECT coalesce((b.non_compliant ->> c.name)::bigint, 0)) was (count),
        LATERAL (
            -- Asking whether a report is current is dear, and needless if it is about the hub's latest.
            SELECT c.stale OR CASE WHEN (p.changed ->> c.id::text)::bigint <> coalesce(c.revision, 0) THEN (
                SELECT NOT f.current FROM fleet.policy_leaves f WHERE (f.leaf, f.namespace, f.name) = (c.leaf, c.namespace, c.name)
            ) AND c.generation IS DISTINCT FROM (
                -- An edit of metadata alone leaves the report as true as it was.
                SELECT generation FROM (
                    SELECT generation, revision FROM spec.objects WHERE kind = 'Policy' AND id = c.id
                    UNION ALL
                    SELECT generation, revision FROM history.objects WHERE kind = 'Policy' AND id = c.id
                ) v WHERE v.revision <= m.ceiling ORDER BY v.revision DESC LIMIT 1
            ) ELSE false END
            OFFSET 0
        ) d (outdated),
        LATERAL (SELECT NOT d.outdated AND c.non_compliant > was.count) w (worse)
    WHERE b.namespace = m.namespace AND b.leaf = m.leaf AND NOT c.local AND (d.outdated OR w.worse)
    ORDER BY w.worse DESC, c.name LIMIT 1
) c ON true
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN t.resynced_at > m.trusted_at THEN 'frozen'
        WHEN k.message IS NOT NULL OR t.recorded_labels <> g.labels
            OR EXISTS (SELECT FROM hubsync.pauses b WHERE coalesce(b.leaf, '') IN ('', m.leaf) AND b.resumed_at IS NULL)
            THEN 'paused'
        WHEN g.state <> 'connected' THEN 'silent'
        WHEN g.doubt IS NOT NULL OR g.reached < m.needs THEN 'applying'
        WHEN x.failed THEN 'failed'
        WHEN x.state IN ('paused', 'suspended') THEN 'paused'
        WHEN x.state IS NOT NULL THEN 'not_ready'
        WHEN c.message IS NULL THEN 'healthy'
        -- An enforced policy is often non-compliant for a moment, until it has done its work.
        WHEN NOT c.worse OR now() < m.opened_at + p.settle THEN 'not_ready'
        ELSE 'failed'
    END AS health
    OFFSET 0  -- or it would be worked out again at each use
) h;

-- passing  enough leaves are healthy now
-- broken   too many have failed for certain
-- overdue  it is not passing, and a pause is not why
-- soaked   enough have been heard to be healthy at the end of the soak
CREATE OR REPLACE VIEW hubsync.stage_gates AS
SELECT s.namespace, s.position, s.name AS stage, n.leaves, n.healthy, n.failed, n.trouble, w.soak,
    n.healthy >= q.quorum AS passing,
    n.leaves - n.failed < q.quorum AS broken,
    n.healthy + n.paused < q.quorum AS overdue,
    n.heard >= q.quorum OR w.soak = '0' AS soaked
FROM hubsync.stages s
JOIN hubsync.rollouts r USING (namespace)
CROSS JOIN LATERAL (SELECT s.soak + p.settle AS soak FROM hubsync.rollout_policies p WHERE p.namespace = s.namespace) w
CROSS JOIN LATERAL (
    SELECT count(*) AS leaves,
        count(*) FILTER (WHERE health = 'healthy') AS healthy,
        count(*) FILTER (WHERE health = 'healthy' AND last_seen >= r.healthy_since + w.soak) AS heard,
        count(*) FILTER (WHERE health = 'failed') AS failed,
        count(*) FILTER (WHERE health = 'paused') AS paused,
        count(*) FILTER (WHERE health = 'silent') AS silent,
        coalesce(
            min(leaf || ': ' || message) FILTER (WHERE health = 'failed'),
            min(leaf || ': ' || message) FILTER (WHERE health = 'not_ready'),
            min(leaf || ': ' || message)
        ) AS trouble
    FROM hubsync.stage_health l WHERE l.namespace = s.namespace AND l.position = s.position
) n
CROSS JOIN LATERAL (
    SELECT CASE
        -- Nothing follows the implicit stage, and in a large fleet some leaf is always away.
        WHEN s.selector IS NULL THEN n.leaves - n.silent - n.paused
        -- However many may fail, one must show that the revision can work.
        ELSE greatest(n.leaves - s.max_failures, least(n.leaves, 1))
    END AS quorum
) q;

-- All that needs a person.

CREATE OR REPLACE VIEW hubsync.hub_state AS
SELECT
    CASE
        WHEN f.hub_id IS NULL THEN 'never_seen'
        WHEN l.term IS NULL OR l.expires_at < now() THEN 'down'
        WHEN l.synced_at IS NULL THEN 'syncing'
        ELSE 'synced'
    END AS state,
    l.expires_at, f.revision, f.advanced_at, f.hub_id
FROM hubsync.lease l, hubsync.feed f;

CREATE OR REPLACE VIEW fleet.problems AS
SELECT 'hub' AS source, NULL::text AS leaf, nullif(kind, '') AS kind, nullif(namespace, '') AS namespace,
    nullif(name, '') AS name, cause, message, since
FROM hubsync.hub_problems
UNION ALL
SELECT 'leaf', leaf, nullif(kind, ''), nullif(namespace, ''), nullif(name, ''), state, message, since
FROM hubsync.exceptions
WHERE state IN ('failed', 'conflict', 'suspended', 'unknown', 'broken')
    -- Finalizers are given five minutes, beyond any delay that the config asks for.
    OR (state = 'deleting' AND since < now() - interval '5 minutes' - (SELECT delete_after FROM hubsync.settings))
UNION ALL
SELECT 'leaf', leaf, NULL, NULL, NULL, CASE WHEN state = 'disconnected' THEN state ELSE 'waiting' END,
    CASE WHEN state = 'disconnected' THEN doubt || ': check its leaf service, and its link to Postgres' ELSE doubt END,
    CASE WHEN state = 'disconnected' THEN last_seen END
FROM hubsync.progress WHERE state = 'disconnected' OR waiting
UNION ALL
-- A leaf that is only starting is incomplete too, but not at the limit of leaf_ack.
SELECT 'leaf', s.leaf, NULL, NULL, NULL, 'truncated',
    'the leaf has more exceptions than it can report, so all its deliveries are unknown', x.since
FROM hubsync.leaf_states s,
    LATERAL (SELECT count(*), max(since) AS since FROM hubsync.exceptions x WHERE x.leaf = s.leaf) x
WHERE NOT s.complete AND x.count >= 10000
UNION ALL
SELECT 'brake', leaf, NULL, NULL, NULL, 'paused',
    format('paused by %s%s: "hubsync resume%s" lifts it', paused_by, ' (' || nullif(reason, '') || ')', ' --leaf ' || leaf), paused_at
FROM hubsync.pauses WHERE resumed_at IS NULL
UNION ALL
SELECT 'hub', NULL, NULL, NULL, NULL, 'hub-' || replace(state, '_', '-'),
    CASE state
        WHEN 'never_seen' THEN 'no hub service has ever led this database: start "hubsync run hub"'
        WHEN 'down' THEN 'no hub service is running, so changes on the top hub are not mirrored'
        ELSE 'the hub service has not yet mirrored every kind in full'
    END,
    CASE WHEN state = 'down' THEN nullif(expires_at, '-infinity') END
FROM hubsync.hub_state WHERE state <> 'synced'
UNION ALL
SELECT 'hold', leaf, kind, namespace, NULL, 'held', format('%s. "hubsync holds confirm %s" %s', message, id, effect), since
FROM fleet.holds
UNION ALL
SELECT * FROM hubsync.rollout_problems
UNION ALL
SELECT 'hub', NULL, 'NamespacePlacement', NULL, p.namespace, 'unknown-leaves',
    'names leaves that are not registered: ' || array_to_string(u.names, ', '), p.updated_at
FROM hubsync.placements p,
    LATERAL (SELECT ARRAY(SELECT unnest(p.leaves) EXCEPT SELECT name FROM hubsync.leaves ORDER BY 1)) u (names)
WHERE p.leaves <> '{}' AND u.names <> '{}'
UNION ALL
SELECT * FROM hubsync.report_problems;

SELECT hubsync.describe('fleet.problems', 'All that needs a person, from the hub and the leaves. Empty when all is well.',
    'source', 'Where it comes from, such as hub, leaf, hold or brake.',
    'leaf', 'The leaf, if it is about one.',
    'kind', 'The kind, if it is about one.',
    'namespace', 'The namespace, if it is about one.',
    'name', 'The object, if it is about one.',
    'cause', 'One word to filter or alert on.',
    'message', 'What is wrong.',
    'since', 'When it began, where that is known.');

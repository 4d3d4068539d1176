-- All that needs a person.

CREATE OR REPLACE VIEW fleet.problems AS
SELECT 'hub' AS source, NULL::text AS leaf, nullif(kind, '') AS kind, nullif(namespace, '') AS namespace,
    nullif(name, '') AS name, cause, message, since
FROM hubsync.hub_problems
UNION ALL
SELECT 'leaf', leaf, nullif(kind, ''), nullif(namespace, ''), nullif(name, ''), state, message, since
FROM hubsync.exceptions WHERE state IN ('failed', 'conflict', 'suspended', 'unknown')
UNION ALL
SELECT 'hold', leaf, kind, namespace, NULL, 'held', format('%s. "hubsync holds confirm %s" %s', message, id, effect), since
FROM fleet.holds
UNION ALL
SELECT 'hub', NULL, 'NamespacePlacement', NULL, p.namespace, 'unknown-leaves',
    'names leaves that are not registered: ' || array_to_string(u.names, ', '), p.updated_at
FROM hubsync.placements p,
    LATERAL (SELECT ARRAY(SELECT unnest(p.leaves) EXCEPT SELECT name FROM hubsync.leaves ORDER BY 1)) u (names)
WHERE p.leaves <> '{}' AND u.names <> '{}';

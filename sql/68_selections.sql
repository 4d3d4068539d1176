-- Why each leaf is, or is not, selected for an object.

CREATE OR REPLACE VIEW fleet.selections AS
SELECT o.kind, o.namespace, o.name, l.name AS leaf, t.refusal IS NULL AS selected,
    coalesce(t.refusal, 'selected by ' || nullif(concat_ws(' and ',
        CASE WHEN p.leaves IS NOT NULL OR p.selector IS NOT NULL THEN 'NamespacePlacement ' || p.namespace END,
        CASE WHEN o.leaves IS NOT NULL THEN 'the leaves in its annotations' END,
        CASE WHEN o.leaf_selector IS NOT NULL THEN 'its hubsync.io/leaf-selector' END
    ), ''), 'no placement narrows it') AS reason
FROM spec.objects o
CROSS JOIN hubsync.leaves l
LEFT JOIN hubsync.placements p ON p.namespace = o.directive
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN NOT hubsync.selects(p.leaves, NULL, l.name, l.labels) THEN format('NamespacePlacement %s does not name it', p.namespace)
        WHEN NOT hubsync.selects(NULL, p.selector, l.name, l.labels)
            THEN format('its labels do not match NamespacePlacement %s', p.namespace)
        WHEN o.leaves = '{}' THEN 'the object''s annotations send it to no leaf'
        WHEN NOT hubsync.selects(o.leaves, NULL, l.name, l.labels) THEN 'the object''s annotations do not name it'
        WHEN NOT hubsync.selects(NULL, o.leaf_selector, l.name, l.labels)
            THEN 'its labels do not match the object''s hubsync.io/leaf-selector'
    END AS refusal
) t
WHERE NOT o.deleted;

SELECT hubsync.describe('fleet.selections',
    'Each live object and each leaf, with why it is placed there or not. Filter it by object or by leaf.',
    'kind', 'The object''s kind.',
    'namespace', 'Its namespace, or empty for a cluster-scoped object.',
    'name', 'Its name.',
    'leaf', 'The leaf.',
    'selected', 'Whether the present placement puts it there. A stage may still hold it back.',
    'reason', 'What selects the leaf, or the first thing that leaves it out.');

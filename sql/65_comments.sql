-- What the spec and history tables say of themselves. A kind's table copies its comments from spec.objects.

-- `columns` alternates names and comments.
CREATE OR REPLACE FUNCTION hubsync.describe(relation regclass, summary text, VARIADIC columns text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'COMMENT ON %s %s IS %L',
        (SELECT CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END FROM pg_class WHERE oid = relation), relation, summary
    );
    FOR n IN 1..cardinality(columns) BY 2 LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', relation, columns[n], columns[n + 1]);
    END LOOP;
END $$;

DO $$
DECLARE
    version CONSTANT text[] := ARRAY[
        'id', 'The object''s UID on the hub.',
        'payload', 'The object as its author wrote it, without status. Null on a tombstone past the retention.',
        'deleted', 'True for a tombstone.',
        'kind', 'Its kind, with the group where two kinds share a name.',
        'namespace', 'Its namespace, or empty for a cluster-scoped object.',
        'name', 'Its name.',
        'generation', 'Starts at 1, and moves when something outside metadata changes.',
        'revision', 'The revision that made this version.',
        'digest', 'A hash of the payload.',
        'size', 'The payload''s size in bytes.',
        'directive', 'The name of the NamespacePlacement that would govern it.',
        'leaves', 'The leaves that its annotations name. Null means any.',
        'leaf_selector', 'The leaf selector in its annotations, compiled. Null means any.',
        'keep', 'Whether its copies stay when it is deleted or withdrawn.'
    ];
BEGIN
    PERFORM hubsync.describe('spec.objects', 'The top hub''s objects and tombstones, of every kind.', VARIADIC version || ARRAY[
        'created_at', 'When it was first stored.',
        'updated_at', 'When this version was stored.',
        'deletion_seen', 'The mirror saw the deletion happen, and did not infer it.',
        'hold', 'Why it is held, if it is: missing, crd or config.',
        'held_at', 'When the hold began.',
        'feed_revision', 'The last revision that was news of it for the leaves: a version, or a hold.'
    ]);
    PERFORM hubsync.describe('history.objects', 'Every superseded version of an object.', VARIADIC version || ARRAY[
        'until_revision', 'The revision that superseded it.',
        'valid_from', 'When it was stored.',
        'valid_until', 'When it was superseded.'
    ]);
END $$;

SELECT hubsync.describe('history.placements', 'Every superseded version of a NamespacePlacement.',
    'namespace', 'The namespace that it governed.',
    'spec', 'Its spec, or null while there was none.',
    'leaves', 'The leaves that it named. Null means any.',
    'selector', 'Its leaf selector, compiled. Null means any.',
    'overrides', 'Its overrides, compiled.',
    'rollout', 'Its rollout, compiled.',
    'revision', 'The revision that made this version.',
    'until_revision', 'The revision that superseded it.',
    'valid_until', 'When it was superseded.');

SELECT hubsync.describe('history.labels', 'The labels that each leaf had before a change.',
    'leaf', 'The leaf.',
    'labels', 'Its labels then.',
    'until_revision', 'The revision that changed them.');

SELECT hubsync.describe('history.actions', 'What people decided.',
    'at', 'When.',
    'who', 'Who did it.',
    'action', 'What they did.',
    'subject', 'The leaf, hold or namespace that it was about.',
    'detail', 'The reason, or what was changed.');

SELECT hubsync.describe('history.cluster_slots', 'Each cluster''s place in the packed states of its leaf''s policies.',
    'leaf', 'The leaf.',
    'cluster', 'The managed cluster.',
    'slot', 'Its place in history.policy_states.states.',
    'valid_from', 'When it was given the slot.',
    'valid_until', 'When it lost the slot. Null while it has it.');

SELECT hubsync.describe('history.policy_states', 'Superseded compliance, packed. fleet.compliance_history unpacks it.',
    'leaf', 'The leaf.',
    'namespace', 'The policy''s namespace.',
    'name', 'The policy''s name.',
    'id', 'Its UID on the hub, or on the leaf for a local policy.',
    'local', 'It is the leaf''s own policy.',
    'tag', 'The digest that the copy was applied with.',
    'revision', 'The revision of that version.',
    'generation', 'The generation of that version.',
    'valid_from', 'When this was reported.',
    'states', 'Half a byte for each slot of history.cluster_slots.',
    'valid_until', 'When it was superseded.');

SELECT hubsync.describe('history.silences', 'Past times in which a leaf''s word on compliance was too old to count.',
    'leaf', 'The leaf.',
    'valid_from', 'When the silence began.',
    'valid_until', 'When it ended.');

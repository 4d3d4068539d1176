-- Compliance, now and in the past. Totals come from stored counts, and one cluster's statuses from its slot.

CREATE OR REPLACE FUNCTION hubsync.worst(clusters bigint, compliant bigint, non_compliant bigint, pending bigint) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN non_compliant > 0 THEN 'non_compliant'
        WHEN pending > 0 THEN 'pending'
        WHEN clusters > compliant THEN 'unknown'
        WHEN clusters > 0 THEN 'compliant'
    END
$$;

-- The counts that count. The join is to the doubted leaves, since those are few.
CREATE OR REPLACE VIEW hubsync.believed_counts AS
SELECT c.id, c.namespace, c.name, c.leaf, c.local, c.revision, c.generation, c.clusters,
    CASE WHEN t.leaf IS NULL THEN c.compliant ELSE 0 END AS compliant,
    CASE WHEN t.leaf IS NULL THEN c.non_compliant ELSE 0 END AS non_compliant,
    CASE WHEN t.leaf IS NULL THEN c.pending ELSE 0 END AS pending,
    t.leaf IS NOT NULL AS stale
FROM hubsync.policy_counts c LEFT JOIN hubsync.report_trust t ON t.leaf = c.leaf AND t.kind = 'Policy' AND NOT t.believed;

CREATE OR REPLACE VIEW fleet.policy_leaves AS
SELECT c.id, c.namespace, c.name, c.leaf, c.local, hubsync.worst(c.clusters, c.compliant, c.non_compliant, c.pending) AS compliance,
    c.clusters, c.compliant, c.non_compliant, c.pending, c.clusters - c.compliant - c.non_compliant - c.pending AS unknown,
    c.revision, c.generation, s.tag AS digest,
    c.local OR EXISTS (
        SELECT FROM hubsync.verdicts v
        WHERE v.leaf = c.leaf AND v.kind = 'Policy' AND v.id = c.id AND v.verdict = 'present' AND (
            v.tag = s.tag
            -- An edit of placement alone does not rewrite the copy.
            OR v.patches IS NULL AND v.revision = v.hub_revision
                AND c.generation = (SELECT o.generation FROM spec.objects o WHERE o.id = v.id AND o.kind = v.kind)
        )
        OFFSET 0  -- or it may be hashed for every leaf and policy, to answer for one
    ) AS current,
    c.stale, s.valid_from AS since
FROM hubsync.believed_counts c LEFT JOIN hubsync.policy_states s USING (leaf, namespace, name);
COMMENT ON VIEW fleet.policy_leaves IS 'Compliance counts for each policy on each leaf that has it, and the version that they are about.';
COMMENT ON COLUMN fleet.policy_leaves.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN fleet.policy_leaves.namespace IS 'Its namespace; empty if it has none.';
COMMENT ON COLUMN fleet.policy_leaves.name IS 'Its name.';
COMMENT ON COLUMN fleet.policy_leaves.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN fleet.policy_leaves.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN fleet.policy_leaves.compliance IS 'The worst state: non_compliant, pending, unknown, then compliant. Null with no clusters.';
COMMENT ON COLUMN fleet.policy_leaves.clusters IS 'Clusters that the policy applies to.';
COMMENT ON COLUMN fleet.policy_leaves.compliant IS 'Clusters that comply.';
COMMENT ON COLUMN fleet.policy_leaves.non_compliant IS 'Clusters that do not comply.';
COMMENT ON COLUMN fleet.policy_leaves.pending IS 'Clusters that wait for the policy''s dependencies.';
COMMENT ON COLUMN fleet.policy_leaves.unknown IS 'Clusters that have not answered, or whose leaf is stale.';
COMMENT ON COLUMN fleet.policy_leaves.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';
COMMENT ON COLUMN fleet.policy_leaves.generation IS 'The hub object''s generation at that revision.';
COMMENT ON COLUMN fleet.policy_leaves.digest IS 'The digest that the leaf''s copy was applied with.';
COMMENT ON COLUMN fleet.policy_leaves.current IS 'Whether the copy is the version that this leaf should hold now, at its stage and with its overrides.';
COMMENT ON COLUMN fleet.policy_leaves.stale IS 'True while the leaf is silent, or cannot read or has not yet listed the kind: this is then only its last word.';
COMMENT ON COLUMN fleet.policy_leaves.since IS 'When the states or the version last changed.';

CREATE OR REPLACE VIEW fleet.policies AS
SELECT p.id, p.namespace, p.name, p.local, p.leaf, hubsync.worst(p.clusters, p.compliant, p.non_compliant, p.pending) AS compliance,
    p.leaves, p.clusters, p.compliant, p.non_compliant, p.pending, p.clusters - p.compliant - p.non_compliant - p.pending AS unknown,
    p.revision, p.oldest_revision
FROM (
    SELECT o.id, o.namespace, o.name, false AS local, NULL::text AS leaf, coalesce(c.leaves, 0) AS leaves,
        coalesce(c.clusters, 0) AS clusters, coalesce(c.compliant, 0) AS compliant, coalesce(c.non_compliant, 0) AS non_compliant,
        coalesce(c.pending, 0) AS pending, o.revision, c.oldest_revision
    FROM spec.objects o LEFT JOIN (
        SELECT id, count(*) AS leaves, sum(clusters) AS clusters, sum(compliant) AS compliant, sum(non_compliant) AS non_compliant,
            sum(pending) AS pending, min(revision) AS oldest_revision
        FROM hubsync.believed_counts GROUP BY id
    ) c USING (id)
    WHERE o.kind = 'Policy' AND NOT o.deleted
    UNION ALL
    SELECT id, namespace, name, true, leaf, 1, clusters, compliant, non_compliant, pending, NULL, NULL
    FROM hubsync.believed_counts WHERE local
) p;
COMMENT ON VIEW fleet.policies IS 'Compliance counts for each of the hub''s policies over all leaves, and for each leaf''s own.';
COMMENT ON COLUMN fleet.policies.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN fleet.policies.namespace IS 'Its namespace; empty if it has none.';
COMMENT ON COLUMN fleet.policies.name IS 'Its name.';
COMMENT ON COLUMN fleet.policies.local IS 'True for a leaf''s own policy.';
COMMENT ON COLUMN fleet.policies.leaf IS 'The leaf whose own policy it is; null for the hub''s.';
COMMENT ON COLUMN fleet.policies.compliance IS 'The worst state: non_compliant, pending, unknown, then compliant. Null with no clusters.';
COMMENT ON COLUMN fleet.policies.leaves IS 'Leaves that report it.';
COMMENT ON COLUMN fleet.policies.clusters IS 'Clusters that the policy applies to.';
COMMENT ON COLUMN fleet.policies.compliant IS 'Clusters that comply.';
COMMENT ON COLUMN fleet.policies.non_compliant IS 'Clusters that do not comply.';
COMMENT ON COLUMN fleet.policies.pending IS 'Clusters that wait for the policy''s dependencies.';
COMMENT ON COLUMN fleet.policies.unknown IS 'Clusters that have not answered, or whose leaf is stale.';
COMMENT ON COLUMN fleet.policies.revision IS 'The policy''s revision on the hub.';
COMMENT ON COLUMN fleet.policies.oldest_revision IS 'The oldest revision that any of these counts is about.';

CREATE OR REPLACE VIEW fleet.compliance_history AS
SELECT p.leaf, s.cluster, p.id, p.namespace, p.name, p.local,
    CASE WHEN part.heard THEN hubsync.compliance_at(p.states, s.slot) ELSE 'unknown' END AS compliance,
    p.revision, p.generation, p.tag AS digest, part.during
FROM history.cluster_slots s
JOIN (
    SELECT *, NULL::timestamptz AS valid_until FROM hubsync.policy_states
    UNION ALL
    SELECT * FROM history.policy_states
) p ON p.leaf = s.leaf AND p.valid_from >= s.valid_from AND p.valid_from < coalesce(s.valid_until, 'infinity')
CROSS JOIN LATERAL (
    SELECT tstzmultirange(tstzrange(p.valid_from, p.valid_until)) AS held, coalesce(range_agg(g.during), '{}') AS silent
    FROM (
        SELECT tstzrange(g.valid_from, g.valid_until) FROM history.silences g WHERE g.leaf = s.leaf
        UNION ALL
        SELECT tstzrange(t.expires_at, NULL) FROM hubsync.report_trust t
        WHERE t.leaf = s.leaf AND t.kind = 'Policy' AND t.expires_at < now()
    ) g (during)
) span
CROSS JOIN LATERAL (
    SELECT true, unnest(span.held - span.silent) UNION ALL SELECT false, unnest(span.held * span.silent)
) part (heard, during)
WHERE hubsync.compliance_at(p.states, s.slot) IS NOT NULL;
COMMENT ON VIEW fleet.compliance_history IS 'Each cluster''s compliance with each policy over time, up to now. It outlives the leaf. Filter it by cluster or leaf.';
COMMENT ON COLUMN fleet.compliance_history.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN fleet.compliance_history.cluster IS 'The managed cluster''s name, which is unique only within its leaf.';
COMMENT ON COLUMN fleet.compliance_history.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN fleet.compliance_history.namespace IS 'The policy''s namespace.';
COMMENT ON COLUMN fleet.compliance_history.name IS 'The policy''s name.';
COMMENT ON COLUMN fleet.compliance_history.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN fleet.compliance_history.compliance IS 'compliant, non_compliant, pending, or unknown, which includes the times when the leaf was silent.';
COMMENT ON COLUMN fleet.compliance_history.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';
COMMENT ON COLUMN fleet.compliance_history.generation IS 'The hub object''s generation at that revision.';
COMMENT ON COLUMN fleet.compliance_history.digest IS 'The digest that the leaf''s copy was applied with.';
COMMENT ON COLUMN fleet.compliance_history.during IS 'When this held, by the database''s clock; unbounded above if it still does.';

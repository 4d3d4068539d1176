-- Reported objects. Every view of them reads fleet.reported, which says what is stale.

CREATE OR REPLACE VIEW fleet.reported AS
SELECT r.leaf, r.kind, t.api_group, r.namespace, r.name, coalesce(r.origin, r.uid) AS id, r.origin IS NULL AS local, r.revision,
    coalesce(r.payload #> '{metadata,labels}', '{}') AS labels, NOT t.believed OR r.problem IS NOT NULL AS stale, r.updated_at, r.payload,
    r.available
FROM hubsync.reported r JOIN hubsync.report_trust t USING (leaf, kind);
COMMENT ON VIEW fleet.reported IS 'Every object that leaves report, of any kind.';
COMMENT ON COLUMN fleet.reported.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN fleet.reported.kind IS 'Such as Node; Kind.group where another group has the name.';
COMMENT ON COLUMN fleet.reported.api_group IS 'The kind''s API group; empty for the core group.';
COMMENT ON COLUMN fleet.reported.namespace IS 'Its namespace; empty if it has none.';
COMMENT ON COLUMN fleet.reported.name IS 'Its name.';
COMMENT ON COLUMN fleet.reported.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN fleet.reported.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN fleet.reported.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';
COMMENT ON COLUMN fleet.reported.labels IS 'Its labels on the leaf.';
COMMENT ON COLUMN fleet.reported.stale IS 'True while the leaf is silent, or cannot read or has not yet listed the kind: this is then only its last word.';
COMMENT ON COLUMN fleet.reported.updated_at IS 'When the report last changed.';
COMMENT ON COLUMN fleet.reported.payload IS 'The object as the leaf last reported it. Of a Policy, only metadata.';
COMMENT ON COLUMN fleet.reported.available IS 'A managed cluster''s Available condition as last reported; else null.';

CREATE OR REPLACE VIEW fleet.clusters AS
SELECT r.leaf, r.name, r.labels,
    CASE WHEN r.stale OR r.available IS NULL THEN 'unknown' WHEN r.available THEN 'available' ELSE 'unavailable' END AS state,
    r.payload #>> '{status,version,kubernetes}' AS version, r.stale, r.updated_at, r.payload
FROM fleet.reported r WHERE r.kind = 'ManagedCluster';
COMMENT ON VIEW fleet.clusters IS 'The managed clusters of all leaves.';
COMMENT ON COLUMN fleet.clusters.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN fleet.clusters.name IS 'The managed cluster''s name, which is unique only within its leaf.';
COMMENT ON COLUMN fleet.clusters.labels IS 'Its labels on the leaf.';
COMMENT ON COLUMN fleet.clusters.state IS 'available, unavailable or unknown. Always unknown while stale.';
COMMENT ON COLUMN fleet.clusters.version IS 'Its Kubernetes version.';
COMMENT ON COLUMN fleet.clusters.stale IS 'True while the leaf is silent, or cannot read or has not yet listed the kind: this is then only its last word.';
COMMENT ON COLUMN fleet.clusters.updated_at IS 'When the report last changed.';
COMMENT ON COLUMN fleet.clusters.payload IS 'The object as the leaf last reported it.';

-- A custom resource may hold anything where a list is expected, and must not break a view of the whole fleet.
CREATE OR REPLACE FUNCTION hubsync.items(list jsonb) RETURNS SETOF jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT jsonb_array_elements(CASE WHEN jsonb_typeof(list) = 'array' THEN list END)
$$;

CREATE OR REPLACE VIEW fleet.placements AS
SELECT r.kind, r.id, r.namespace, r.name, r.leaf, d ->> 'clusterName' AS cluster, r.local, r.revision, r.stale
FROM fleet.reported r, hubsync.items(r.payload #> '{status,decisions}') d
WHERE r.kind = 'PlacementRule'
UNION ALL
SELECT p.kind, p.id, p.namespace, p.name, p.leaf, d ->> 'clusterName', p.local, p.revision, p.stale OR r.stale
FROM fleet.reported p
JOIN fleet.reported r ON r.kind = 'PlacementDecision' AND r.leaf = p.leaf AND r.namespace = p.namespace
    AND r.labels ->> 'cluster.open-cluster-management.io/placement' = p.name
CROSS JOIN hubsync.items(r.payload #> '{status,decisions}') d
WHERE p.kind = 'Placement';
COMMENT ON VIEW fleet.placements IS 'The clusters that each PlacementRule and Placement selects on each leaf.';
COMMENT ON COLUMN fleet.placements.kind IS 'PlacementRule or Placement.';
COMMENT ON COLUMN fleet.placements.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN fleet.placements.namespace IS 'Its namespace; empty if it has none.';
COMMENT ON COLUMN fleet.placements.name IS 'Its name.';
COMMENT ON COLUMN fleet.placements.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN fleet.placements.cluster IS 'The managed cluster''s name, which is unique only within its leaf.';
COMMENT ON COLUMN fleet.placements.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN fleet.placements.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';
COMMENT ON COLUMN fleet.placements.stale IS 'True while the leaf is silent, or cannot read or has not yet listed the kind: this is then only its last word.';

CREATE OR REPLACE VIEW hubsync.report_problems AS
SELECT 'leaf'::text AS source, leaf, kind, NULL::text AS namespace, NULL::text AS name, 'unreported'::text AS cause, message, doubted_at AS since
FROM hubsync.report_kinds WHERE state = 'failed'
UNION ALL
SELECT 'leaf', leaf, kind, nullif(namespace, ''), name, 'unreported', problem, updated_at
FROM hubsync.reported WHERE problem IS NOT NULL;
COMMENT ON VIEW hubsync.report_problems IS 'What leaves cannot report, in the columns of fleet.problems.';
COMMENT ON COLUMN hubsync.report_problems.source IS 'Always leaf.';
COMMENT ON COLUMN hubsync.report_problems.leaf IS 'The leaf that reported it.';
COMMENT ON COLUMN hubsync.report_problems.kind IS 'The reported kind.';
COMMENT ON COLUMN hubsync.report_problems.namespace IS 'The object''s namespace, if any.';
COMMENT ON COLUMN hubsync.report_problems.name IS 'The object''s name; null for a whole kind.';
COMMENT ON COLUMN hubsync.report_problems.cause IS 'Always unreported.';
COMMENT ON COLUMN hubsync.report_problems.message IS 'What went wrong.';
COMMENT ON COLUMN hubsync.report_problems.since IS 'When it began.';

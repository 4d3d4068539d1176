-- The status schema, under hub-of-hubs' names. Its columns come first, and ours after them.

CREATE OR REPLACE VIEW status.leaf_hub_heartbeats AS
SELECT leaf AS leaf_hub_name, last_seen AS last_timestamp FROM hubsync.presence WHERE last_seen IS NOT NULL;
COMMENT ON VIEW status.leaf_hub_heartbeats IS 'When each leaf was last heard from.';
COMMENT ON COLUMN status.leaf_hub_heartbeats.leaf_hub_name IS 'The leaf.';
COMMENT ON COLUMN status.leaf_hub_heartbeats.last_timestamp IS 'Its last heartbeat, by the database''s clock.';

CREATE OR REPLACE VIEW status.managed_clusters AS
SELECT leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error
FROM fleet.reported WHERE kind = 'ManagedCluster';
COMMENT ON VIEW status.managed_clusters IS 'Each leaf''s ManagedClusters.';
COMMENT ON COLUMN status.managed_clusters.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.managed_clusters.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.managed_clusters.error IS 'none, or disconnected while what the leaf last said does not count.';

CREATE OR REPLACE VIEW status.compliance AS
SELECT p.id, s.cluster AS cluster_name, s.leaf AS leaf_hub_name, CASE WHEN t.believed THEN 'none' ELSE 'disconnected' END AS error,
    CASE WHEN t.believed THEN hubsync.compliance_at(p.states, s.slot) ELSE 'unknown' END AS compliance,
    p.namespace, p.name, p.local, p.revision
FROM history.cluster_slots s
JOIN hubsync.policy_states p ON p.leaf = s.leaf
JOIN hubsync.report_trust t ON t.leaf = s.leaf AND t.kind = 'Policy'
WHERE s.valid_until IS NULL AND hubsync.compliance_at(p.states, s.slot) IS NOT NULL;
COMMENT ON VIEW status.compliance IS 'Each cluster''s compliance with each policy that applies to it.';
COMMENT ON COLUMN status.compliance.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.compliance.cluster_name IS 'The managed cluster''s name, which is unique only within its leaf.';
COMMENT ON COLUMN status.compliance.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.compliance.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.compliance.compliance IS 'compliant, non_compliant, pending or unknown. Always unknown while disconnected.';
COMMENT ON COLUMN status.compliance.namespace IS 'The policy''s namespace.';
COMMENT ON COLUMN status.compliance.name IS 'The policy''s name.';
COMMENT ON COLUMN status.compliance.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN status.compliance.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.aggregated_compliance AS
SELECT id, leaf AS leaf_hub_name, clusters AS applied_clusters, non_compliant AS non_compliant_clusters,
    compliant AS compliant_clusters, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, local, revision
FROM hubsync.believed_counts;
COMMENT ON VIEW status.aggregated_compliance IS 'Counts for each policy on each leaf. Clusters that are not non-compliant may be unknown: see compliant_clusters.';
COMMENT ON COLUMN status.aggregated_compliance.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.aggregated_compliance.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.aggregated_compliance.applied_clusters IS 'Clusters that the policy applies to.';
COMMENT ON COLUMN status.aggregated_compliance.non_compliant_clusters IS 'Clusters known not to comply.';
COMMENT ON COLUMN status.aggregated_compliance.compliant_clusters IS 'Clusters known to comply.';
COMMENT ON COLUMN status.aggregated_compliance.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.aggregated_compliance.local IS 'True for one of the leaf''s own, false for a copy of a hub object.';
COMMENT ON COLUMN status.aggregated_compliance.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.placementrules AS
SELECT id, leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, revision
FROM fleet.reported WHERE kind = 'PlacementRule';
COMMENT ON VIEW status.placementrules IS 'Each PlacementRule that a leaf reports.';
COMMENT ON COLUMN status.placementrules.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.placementrules.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.placementrules.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.placementrules.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.placementrules.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.placements AS
SELECT id, leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, revision
FROM fleet.reported WHERE kind = 'Placement';
COMMENT ON VIEW status.placements IS 'Each Placement that a leaf reports.';
COMMENT ON COLUMN status.placements.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.placements.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.placements.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.placements.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.placements.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.placementdecisions AS
SELECT id, leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, revision
FROM fleet.reported WHERE kind = 'PlacementDecision';
COMMENT ON VIEW status.placementdecisions IS 'Each PlacementDecision that a leaf reports.';
COMMENT ON COLUMN status.placementdecisions.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.placementdecisions.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.placementdecisions.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.placementdecisions.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.placementdecisions.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.subscription_statuses AS
SELECT id, leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, revision
FROM fleet.reported WHERE kind = 'SubscriptionStatus';
COMMENT ON VIEW status.subscription_statuses IS 'Each SubscriptionStatus that a leaf reports.';
COMMENT ON COLUMN status.subscription_statuses.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.subscription_statuses.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.subscription_statuses.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.subscription_statuses.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.subscription_statuses.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

CREATE OR REPLACE VIEW status.subscription_reports AS
SELECT id, leaf AS leaf_hub_name, payload, CASE WHEN stale THEN 'disconnected' ELSE 'none' END AS error, revision
FROM fleet.reported WHERE kind = 'SubscriptionReport';
COMMENT ON VIEW status.subscription_reports IS 'Each SubscriptionReport that a leaf reports.';
COMMENT ON COLUMN status.subscription_reports.id IS 'The hub object''s id, or the UID on the leaf for one of the leaf''s own.';
COMMENT ON COLUMN status.subscription_reports.leaf_hub_name IS 'The leaf that reported it.';
COMMENT ON COLUMN status.subscription_reports.payload IS 'The object as the leaf last reported it.';
COMMENT ON COLUMN status.subscription_reports.error IS 'none, or disconnected while what the leaf last said does not count.';
COMMENT ON COLUMN status.subscription_reports.revision IS 'The revision of the hub object that this is about; null for the leaf''s own, or if it cannot be told.';

-- The leaves and the hub service at a glance.

CREATE OR REPLACE VIEW fleet.leaves AS
SELECT g.leaf AS name, g.labels, g.state, g.last_seen, (SELECT revision FROM hubsync.feed) - g.reached AS lag,
    coalesce(c.problems, 0) AS problems,
    ARRAY['', g.leaf] && ARRAY(SELECT coalesce(leaf, '') FROM hubsync.pauses WHERE resumed_at IS NULL) AS paused,
    g.reached AS revision, g.version
FROM hubsync.progress g
LEFT JOIN (SELECT leaf, count(*) AS problems FROM fleet.problems WHERE leaf IS NOT NULL GROUP BY leaf) c USING (leaf);

SELECT hubsync.describe('fleet.leaves', 'Each registered leaf.',
    'name', 'Its name.',
    'labels', 'Its labels, which placements select on.',
    'state', 'connected, disconnected or never_seen, by the database''s clock.',
    'last_seen', 'Its last heartbeat.',
    'lag', 'How many revisions it is behind. Null without a cursor that this database can vouch for.',
    'problems', 'How many rows of fleet.problems name it.',
    'paused', 'Whether it, or the whole fleet, is paused.',
    'revision', 'The revision that it has reached.',
    'version', 'The hubsync release that it runs.');

CREATE OR REPLACE VIEW fleet.hub AS
SELECT state, revision, advanced_at AS changed_at, hub_id AS cluster_id FROM hubsync.hub_state;

SELECT hubsync.describe('fleet.hub', 'The hub service and the feed, in one row.',
    'state', 'synced, syncing, down or never_seen.',
    'revision', 'The latest revision.',
    'changed_at', 'When that was taken.',
    'cluster_id', 'The UID of the top hub''s kube-system namespace.');

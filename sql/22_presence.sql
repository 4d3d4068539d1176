-- Whether each leaf is there, by the database's clock. Every view takes this from here, so that none needs the hub
-- service in order to stop believing a silent leaf.

CREATE OR REPLACE VIEW hubsync.presence AS
SELECT l.name AS leaf,
    CASE
        WHEN s.last_seen IS NULL THEN 'never_seen'
        WHEN s.last_seen < now() - (SELECT disconnected_after FROM hubsync.settings) THEN 'disconnected'
        ELSE 'connected'
    END AS state,
    s.last_seen
FROM hubsync.leaves l LEFT JOIN hubsync.leaf_states s ON s.leaf = l.name;

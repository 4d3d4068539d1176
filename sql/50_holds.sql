-- Holds: whatever waits for a person's word. Each is derived from its cause, so it lifts when that goes.

CREATE OR REPLACE VIEW fleet.holds AS
SELECT o.hold || '/' || o.kind AS id, o.hold AS cause, NULL::text AS leaf, o.kind, NULL::text AS namespace,
    count(*) AS objects, min(o.held_at) AS since,
    format(CASE o.hold
        WHEN 'missing' THEN '%s %s object(s) are missing from the hub, and no deletion was seen'
        WHEN 'crd' THEN '%s %s object(s) went with their CRD on the hub'
        ELSE 'the config no longer covers %s %s object(s)'
    END, count(*), o.kind) AS message,
    'deletes their copies on every leaf' AS effect,
    md5(string_agg(o.id::text, '' ORDER BY o.id)) AS token
FROM spec.objects o WHERE o.hold IS NOT NULL GROUP BY o.hold, o.kind
UNION ALL
SELECT 'placement/' || p.namespace, 'placement', NULL, NULL, p.namespace,
    (SELECT count(*) FROM spec.objects o WHERE o.namespace IN (p.namespace, '') AND o.directive = p.namespace AND NOT o.deleted),
    p.held_at,
    format('the NamespacePlacement %s was removed%s, and stays in force', p.namespace, CASE p.hold WHEN 'crd' THEN ' with its CRD' END),
    'delivers that namespace to every leaf, with no stages or overrides',
    p.revision::text
FROM hubsync.placements p WHERE p.hold IS NOT NULL
UNION ALL
SELECT 'hub/' || c.hub_id, 'hub', NULL, NULL, NULL, (SELECT count(*) FROM spec.objects WHERE NOT deleted), c.since,
    format('a hub service watches the cluster %s, but this database mirrors %s; it writes nothing', c.hub_id, f.hub_id),
    'mirrors that cluster from now on; what it lacks is held in turn, except up to 10 objects of built-in kinds',
    f.hub_id
FROM hubsync.claims c, hubsync.feed f WHERE c.hub_id <> f.hub_id AND c.seen_at > now() - interval '10 seconds'
UNION ALL
SELECT 'labels/' || l.name, 'labels', l.name, NULL, NULL,
    (SELECT count(*) FROM hubsync.exceptions x WHERE x.leaf = l.name AND x.state = 'paused'), s.resynced_at,
    format('leaf %s last had the labels %s, but this database gives it %s; it changes nothing', l.name, s.recorded_labels, l.labels),
    'places objects on it by the labels in this database, deleting the copies that they withdraw',
    md5(l.labels::text)
FROM hubsync.leaves l JOIN hubsync.leaf_states s ON s.leaf = l.name WHERE s.recorded_labels <> l.labels
UNION ALL
SELECT 'orphans/' || x.leaf, 'orphans', x.leaf, NULL, NULL, count(*), min(x.since),
    format('leaf %s has %s copy(ies) of objects that this database does not know', x.leaf, count(*)),
    'deletes those copies',
    md5(string_agg(x.id::text, '' ORDER BY x.id))
FROM hubsync.exceptions x
WHERE x.state = 'orphan' AND NOT EXISTS (SELECT FROM hubsync.confirmed_orphans c WHERE c.leaf = x.leaf AND c.id = x.id)
GROUP BY x.leaf;

COMMENT ON VIEW fleet.holds IS 'What waits for "hubsync holds confirm".';
COMMENT ON COLUMN fleet.holds.id IS 'What to give to "hubsync holds confirm".';
COMMENT ON COLUMN fleet.holds.cause IS 'missing, crd, config, placement, hub, labels or orphans.';
COMMENT ON COLUMN fleet.holds.leaf IS 'The leaf, if it is about one.';
COMMENT ON COLUMN fleet.holds.kind IS 'The kind, if it is about one.';
COMMENT ON COLUMN fleet.holds.namespace IS 'The namespace, if it is about one.';
COMMENT ON COLUMN fleet.holds.objects IS 'How many objects it concerns.';
COMMENT ON COLUMN fleet.holds.since IS 'When it began.';
COMMENT ON COLUMN fleet.holds.message IS 'What happened.';
COMMENT ON COLUMN fleet.holds.effect IS 'What confirming does.';
COMMENT ON COLUMN fleet.holds.token IS 'Changes with what is held, so that only what was shown is confirmed.';

-- With `keep`, copies that would be deleted stay on the leaves, without our markers.
CREATE OR REPLACE FUNCTION hubsync.holds_confirm(id text, token text, who text, keep boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
#variable_conflict use_variable
DECLARE
    held fleet.holds;
    taken bigint;
    orphans uuid[];
BEGIN
    PERFORM FROM hubsync.lease FOR UPDATE;  -- before the feed, as the hub locks them
    taken := hubsync.feed_advance();
    -- Read with the token, from one snapshot: no lock keeps a leaf from reporting more.
    SELECT ARRAY(SELECT x.id FROM hubsync.exceptions x WHERE x.leaf = h.leaf AND x.state = 'orphan' AND x.id IS NOT NULL)
    INTO orphans FROM fleet.holds h WHERE h.id = id AND h.token = token;
    IF NOT FOUND THEN
        RAISE 'the hold % has changed or lifted: see "hubsync holds list"', id USING ERRCODE = 'HS002';
    END IF;
    SELECT * INTO STRICT held FROM fleet.holds h WHERE h.id = id;

    CASE held.cause
    WHEN 'placement' THEN
        PERFORM hubsync.placements_set(held.namespace, NULL, taken);
    WHEN 'hub' THEN
        UPDATE hubsync.feed SET hub_id = split_part(id, '/', 2);
        UPDATE hubsync.lease SET holder = NULL, term = NULL, expires_at = '-infinity', synced_at = NULL;
        DELETE FROM hubsync.claims;
    WHEN 'labels' THEN
        -- A leaf's open transaction would hold this up, and the hub behind it; lock_timeout bounds that.
        UPDATE hubsync.leaf_states SET recorded_labels = NULL WHERE leaf = held.leaf;
    WHEN 'orphans' THEN
        INSERT INTO hubsync.confirmed_orphans SELECT held.leaf, unnest(orphans), keep ON CONFLICT DO NOTHING;
    ELSE
        UPDATE spec.objects o
        SET deleted = true, keep = o.keep OR keep, hold = NULL, held_at = NULL, revision = taken, feed_revision = taken,
            updated_at = now()
        WHERE o.kind = held.kind AND o.hold = held.cause;
    END CASE;
    UPDATE hubsync.leaves SET feed_revision = taken WHERE name = held.leaf;
    INSERT INTO history.actions (who, action, subject, detail)
    VALUES (who, CASE WHEN keep THEN 'confirm, keeping copies' ELSE 'confirm' END, id, held.message);
END $$;

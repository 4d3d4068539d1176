-- The fleet's answers about the hub's objects, for their status. Kubernetes writes cost more than reads of a view,
-- so here a leaf that restarts or relists keeps its word for as long as a silent one does.

-- A row for each leaf that has something to say about a hub object. `mark` changes when what it says may have.
CREATE OR REPLACE VIEW hubsync.rollup_sources AS
SELECT r.kind, r.origin AS id, r.leaf, t.expires_at > now() AS heard, r.payload -> 'status' AS status,
    hashtextextended(r.leaf || r.digest::text, (t.expires_at > now())::integer) AS mark
FROM hubsync.reported r JOIN hubsync.report_trust t USING (leaf, kind)
WHERE r.origin IS NOT NULL AND (r.kind = 'Policy' OR r.payload ? 'status');

-- A status cannot name its revision, so compliance with an earlier spec counts as unknown.
CREATE OR REPLACE FUNCTION hubsync.rollup_compliance(id uuid, most integer) RETURNS json
LANGUAGE sql STABLE SET jit = off AS $$
    WITH leaves AS MATERIALIZED (
        SELECT c.leaf, c.namespace, c.name, c.clusters, t.expires_at > now() AS heard,
            CASE WHEN t.expires_at > now() THEN c.non_compliant ELSE 0 END AS non_compliant,
            CASE WHEN t.expires_at > now() THEN c.pending ELSE 0 END AS pending,
            CASE WHEN t.expires_at > now() AND (c.generation = o.generation OR p.tag = encode(o.digest, 'hex'))
                THEN c.compliant ELSE 0
            END AS compliant
        FROM hubsync.policy_counts c
        JOIN hubsync.policy_states p USING (leaf, namespace, name)
        JOIN hubsync.report_trust t ON t.leaf = c.leaf AND t.kind = 'Policy'
        JOIN spec.objects o ON o.id = $1 AND o.kind = 'Policy'
        WHERE c.id = $1
    ), groups AS (
        -- The counts say which leaves the first clusters are on, so that no other leaf's states are read.
        SELECT l.*, g.rank, g.state, coalesce(sum(g.size) OVER earlier, 0) AS passed
        FROM leaves l, LATERAL (VALUES
            (1, 'non_compliant', l.non_compliant), (2, 'pending', l.pending),
            (3, 'unknown', l.clusters - l.non_compliant - l.pending - l.compliant), (4, 'compliant', l.compliant)
        ) g (rank, state, size)
        WHERE g.size > 0
        WINDOW earlier AS (ORDER BY g.rank, l.leaf COLLATE "C" ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    ), shown AS (
        SELECT g.rank, g.leaf, c.cluster, g.state
        FROM groups g, LATERAL (
            SELECT s.cluster FROM hubsync.policy_states p JOIN history.cluster_slots s USING (leaf),
                hubsync.compliance_at(p.states, s.slot) said
            WHERE (p.leaf, p.namespace, p.name) = (g.leaf, g.namespace, g.name) AND s.valid_until IS NULL AND said IS NOT NULL
                AND g.state = CASE WHEN NOT g.heard OR (said = 'compliant' AND g.compliant = 0) THEN 'unknown' ELSE said END
            ORDER BY s.cluster COLLATE "C" LIMIT greatest(most - g.passed, 0)
        ) c
        WHERE g.passed < most
    )
    SELECT json_build_object(
        'compliance', hubsync.worst(sum(clusters), sum(compliant), sum(non_compliant), sum(pending)),
        'clusters', ARRAY(SELECT json_build_array(leaf, cluster, state) FROM shown ORDER BY rank, leaf COLLATE "C", cluster COLLATE "C")
    ) FROM leaves
$$;

CREATE OR REPLACE FUNCTION hubsync.rollup_decisions(id uuid, most integer) RETURNS json
LANGUAGE sql STABLE SET jit = off AS $$
    SELECT json_build_object('clusters', ARRAY(
        SELECT json_build_array(s.leaf, c.cluster)
        FROM (SELECT * FROM hubsync.rollup_sources s WHERE s.id = $1 AND s.heard ORDER BY s.leaf COLLATE "C") s,
            LATERAL (SELECT left(d ->> 'clusterName', 253) FROM hubsync.items(s.status -> 'decisions') d) c (cluster)
        WHERE c.cluster IS NOT NULL
        ORDER BY s.leaf COLLATE "C", c.cluster COLLATE "C" LIMIT most
    ))
$$;

CREATE OR REPLACE FUNCTION hubsync.rollup_selected(id uuid, most integer) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('selected', coalesce(sum(substring(s.status ->> 'numberOfSelectedClusters' FROM '^[0-9]{1,6}$')::integer), 0))
    FROM hubsync.rollup_sources s WHERE s.id = $1 AND s.heard
$$;

-- Noted before the first write, so that no crash leaves a status that nobody would clear.
CREATE OR REPLACE FUNCTION hubsync.hub_rollups_note(added uuid[], removed uuid[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO hubsync.rolled_up SELECT unnest(added) ON CONFLICT DO NOTHING;
    DELETE FROM hubsync.rolled_up u
    WHERE u.id = ANY (removed) OR NOT EXISTS (SELECT FROM spec.objects o WHERE o.id = u.id AND NOT o.deleted);
$$;

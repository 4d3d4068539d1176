-- ClusterLink's catalogue. A peer's name is its leaf's, so a source can be followed to the other side.

CREATE OR REPLACE VIEW fleet.service_imports AS
SELECT i.leaf, i.namespace, i.name, src.peer, src.namespace AS export_namespace, src.name AS export_name,
    target.namespace AS service_namespace, target.name AS service_name, target.host,
    CASE WHEN link.broken IS NULL OR link.broken = 'endpoints' THEN ready.endpoints END AS ready_endpoints,
    CASE
        WHEN link.broken = 'stale' THEN 'unknown'
        WHEN link.broken IS NOT NULL THEN 'broken'
        WHEN ready.endpoints IS NULL THEN 'external'
        ELSE 'ready'
    END AS state,
    nullif(link.broken, 'stale') AS broken_link,
    CASE link.broken
        WHEN 'stale' THEN format('what %s or %s last reported is stale', i.leaf, src.peer)
        WHEN 'source' THEN 'the Import has no sources'
        WHEN 'peer' THEN format('%s has no Peer %s', i.leaf, src.peer)
        WHEN 'gateway' THEN format('%s cannot reach its Peer %s', i.leaf, src.peer)
        WHEN 'leaf' THEN format('no leaf is named %s', src.peer)
        WHEN 'export' THEN format('%s has no Export %s/%s', src.peer, src.namespace, src.name)
        WHEN 'service' THEN format('%s has no Service %s/%s', src.peer, target.namespace, target.name)
        WHEN 'endpoints' THEN format('the Service %s/%s on %s has no ready endpoint', target.namespace, target.name, src.peer)
    END AS message
FROM fleet.reported i
LEFT JOIN LATERAL (
    SELECT s ->> 'peer' AS peer, coalesce(nullif(s ->> 'exportNamespace', ''), i.namespace) AS namespace,
        coalesce(nullif(s ->> 'exportName', ''), i.name) AS name
    FROM hubsync.items(i.payload #> '{spec,sources}') s
) src ON true
LEFT JOIN hubsync.reported e ON e.kind = 'Export' AND e.leaf = src.peer AND e.namespace = src.namespace AND e.name = src.name
-- With no host an Export means the Service of its name. A host may name a Service too, as name.namespace.svc.
LEFT JOIN LATERAL (
    SELECT h.host, CASE WHEN h.host IS NULL THEN e.namespace ELSE h.parts[2] END AS namespace,
        CASE WHEN h.host IS NULL THEN e.name ELSE h.parts[1] END AS name
    FROM (
        SELECT nullif(e.payload #>> '{spec,host}', '') AS host,
            regexp_match(e.payload #>> '{spec,host}', '^([^.]+)[.]([^.]+)[.]svc(?:[.]cluster[.]local[.]?)?$') AS parts
    ) h
) target ON true
LEFT JOIN hubsync.reported v ON v.kind = 'Service' AND v.leaf = src.peer AND v.namespace = target.namespace AND v.name = target.name
LEFT JOIN LATERAL (
    -- Kubernetes reads an unset `ready` as true. A Pod with two address families is in two slices.
    SELECT count(DISTINCT coalesce(p #>> '{targetRef,uid}', p #>> '{addresses,0}')) AS endpoints
    FROM hubsync.reported s, hubsync.items(s.payload -> 'endpoints') p
    WHERE s.kind = 'EndpointSlice' AND s.leaf = v.leaf AND s.namespace = v.namespace
        AND s.payload #>> '{metadata,labels,kubernetes.io/service-name}' = v.name
        AND p #> '{conditions,ready}' IS DISTINCT FROM 'false'
    HAVING v.payload #>> '{spec,type}' <> 'ExternalName'
) ready ON true
CROSS JOIN LATERAL (
    SELECT bool_or(NOT p.payload @> '{"status": {"conditions": [{"type": "PeerReachable", "status": "False"}]}}') AS reachable
    FROM hubsync.reported p WHERE p.kind = 'Peer' AND p.leaf = i.leaf AND p.name = src.peer
) peer
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN i.stale THEN 'stale'
        WHEN src.name IS NULL THEN 'source'
        WHEN NOT EXISTS (SELECT FROM hubsync.report_trust t WHERE t.leaf = i.leaf AND t.kind = 'Peer' AND t.believed) THEN 'stale'
        WHEN peer.reachable IS NULL THEN 'peer'
        WHEN NOT peer.reachable THEN 'gateway'
        WHEN NOT EXISTS (SELECT FROM hubsync.leaves l WHERE l.name = src.peer) THEN 'leaf'
        WHEN e.problem IS NOT NULL OR v.problem IS NOT NULL OR 3 > (
            SELECT count(*) FROM hubsync.report_trust t
            WHERE t.leaf = src.peer AND t.kind IN ('Export', 'Service', 'EndpointSlice') AND t.believed
        ) THEN 'stale'
        WHEN e.name IS NULL THEN 'export'
        WHEN target.name IS NOT NULL AND v.name IS NULL THEN 'service'
        WHEN ready.endpoints = 0 THEN 'endpoints'
    END AS broken
    OFFSET 0  -- or it is worked out again for each column
) link
WHERE i.kind = 'Import';
COMMENT ON VIEW fleet.service_imports IS 'Each source of each ClusterLink Import, followed to its Export, Service and ready endpoints.';
COMMENT ON COLUMN fleet.service_imports.leaf IS 'The leaf that imports.';
COMMENT ON COLUMN fleet.service_imports.namespace IS 'The Import''s namespace.';
COMMENT ON COLUMN fleet.service_imports.name IS 'The Import''s name.';
COMMENT ON COLUMN fleet.service_imports.peer IS 'The peer of this source, which is the name of the leaf that exports.';
COMMENT ON COLUMN fleet.service_imports.export_namespace IS 'The Export''s namespace on the peer.';
COMMENT ON COLUMN fleet.service_imports.export_name IS 'The Export''s name on the peer.';
COMMENT ON COLUMN fleet.service_imports.service_namespace IS 'The namespace of the Service that the Export stands for.';
COMMENT ON COLUMN fleet.service_imports.service_name IS 'The name of that Service; null if the Export is missing or names an outside host.';
COMMENT ON COLUMN fleet.service_imports.host IS 'The Export''s host, if it sets one.';
COMMENT ON COLUMN fleet.service_imports.ready_endpoints IS 'The Service''s ready endpoints; null where they cannot be told.';
COMMENT ON COLUMN fleet.service_imports.state IS 'ready, broken, external (it ends at a host outside the cluster) or unknown (a report is stale).';
COMMENT ON COLUMN fleet.service_imports.broken_link IS 'The first that is missing or down: source, peer, gateway, leaf, export, service or endpoints.';
COMMENT ON COLUMN fleet.service_imports.message IS 'The same in words.';

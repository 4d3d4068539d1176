-- What "hubsync doctor" asks on a leaf. It takes no lease and writes nothing, so the running service is not disturbed.

-- Null unless the caller is a registered leaf. It tells of no other leaf, only whether one has this cluster.
CREATE OR REPLACE FUNCTION hubsync.leaf_checkup(cluster_id text) RETURNS json
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT json_build_object(
        'name', l.name,
        'top_hub', f.hub_id = $1,
        'taken', EXISTS (SELECT FROM hubsync.leaf_states o WHERE o.cluster_id = $1 AND o.leaf <> l.name),
        'bound_elsewhere', s.cluster_id NOT IN ($1, coalesce(f.hub_id, '')),
        'kinds', (SELECT coalesce(json_agg(k.definition), '[]') FROM hubsync.kinds k WHERE k.definition IS NOT NULL AND NOT k.retired),
        'reports', (SELECT reports FROM hubsync.settings)
    )
    FROM hubsync.leaves l LEFT JOIN hubsync.leaf_states s ON s.leaf = l.name CROSS JOIN hubsync.feed f
    WHERE l.role = session_user
$$;

-- Which Subscriptions name a Channel or placement that is missing, or is not on all of the Subscription's leaves?
SELECT u.namespace, u.name, t.kind AS target_kind, t.namespace AS target_namespace, t.name AS target,
    o.id IS NULL AS missing, lacking.leaves AS lacking_on
FROM fleet.objects u
CROSS JOIN LATERAL (SELECT u.payload #>> '{spec,channel}', u.payload #> '{spec,placement,placementRef}') r (channel, placement)
CROSS JOIN LATERAL (
    VALUES
        ('Channel', coalesce(substring(r.channel FROM '^(.+)/'), u.namespace), substring(r.channel FROM '[^/]+$')),
        (coalesce(r.placement ->> 'kind', 'PlacementRule'), coalesce(r.placement ->> 'namespace', u.namespace), r.placement ->> 'name')
) t (kind, namespace, name)
LEFT JOIN fleet.objects o ON (o.kind, o.namespace, o.name) = (t.kind, t.namespace, t.name)
CROSS JOIN LATERAL (
    SELECT ARRAY(
        SELECT leaf FROM fleet.selections s WHERE (s.kind, s.namespace, s.name) = (u.kind, u.namespace, u.name) AND selected
        EXCEPT
        SELECT leaf FROM fleet.selections s WHERE (s.kind, s.namespace, s.name) = (t.kind, t.namespace, t.name) AND selected
        ORDER BY 1
    )
) lacking (leaves)
WHERE u.kind = 'Subscription' AND t.name IS NOT NULL AND (o.id IS NULL OR lacking.leaves <> '{}')
ORDER BY 1, 2, 3;

-- Which policies enforce now, and did not a week ago?
SELECT o.namespace, o.name, old.payload #>> '{spec,remediationAction}' AS was, o.updated_at
FROM fleet.objects o
LEFT JOIN fleet.as_of(now() - interval '7 days') old USING (kind, namespace, name)
WHERE kind = 'Policy' AND lower(o.payload #>> '{spec,remediationAction}') = 'enforce'
    AND lower(old.payload #>> '{spec,remediationAction}') IS DISTINCT FROM 'enforce'
ORDER BY 1, 2;

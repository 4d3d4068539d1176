-- Which PlacementBindings name a rule, placement or policy that is missing, or is not on all of the binding's leaves?
SELECT b.namespace, b.name, t.kind AS target_kind, t.name AS target, o.id IS NULL AS missing, lacking.leaves AS lacking_on
FROM fleet.objects b
CROSS JOIN jsonb_to_recordset(jsonb_path_query_array(b.payload, '$.subjects[*]') || jsonb_path_query_array(b.payload, '$.placementRef'))
    t (kind text, name text)
LEFT JOIN fleet.objects o ON (o.kind, o.namespace, o.name) = (t.kind, b.namespace, t.name)
CROSS JOIN LATERAL (
    SELECT ARRAY(
        SELECT leaf FROM fleet.selections s WHERE (s.kind, s.namespace, s.name) = (b.kind, b.namespace, b.name) AND selected
        EXCEPT
        SELECT leaf FROM fleet.selections s WHERE (s.kind, s.namespace, s.name) = (t.kind, b.namespace, t.name) AND selected
        ORDER BY 1
    )
) lacking (leaves)
WHERE b.kind = 'PlacementBinding' AND (o.id IS NULL OR lacking.leaves <> '{}')
ORDER BY 1, 2, 3, 4;

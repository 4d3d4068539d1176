-- Which objects go to no leaf at all?
SELECT kind, namespace, name
FROM fleet.objects o
WHERE NOT EXISTS (
    SELECT FROM fleet.selections s WHERE (s.kind, s.namespace, s.name) = (o.kind, o.namespace, o.name) AND s.selected
)
ORDER BY 1, 2, 3;

-- Which PlacementRules and Placements select no cluster on any leaf?
SELECT kind, namespace, name
FROM fleet.objects o
WHERE kind IN ('PlacementRule', 'Placement') AND NOT EXISTS (SELECT FROM fleet.placements p WHERE p.id = o.id)
ORDER BY 1, 2, 3;

-- What will the disconnected leaves delete when they return?
SELECT d.leaf, d.kind, d.namespace, d.name, l.last_seen
FROM fleet.leaves l JOIN fleet.deliveries d ON d.leaf = l.name
WHERE l.state = 'disconnected' AND d.state = 'deleting'
ORDER BY 1, 2, 3, 4;

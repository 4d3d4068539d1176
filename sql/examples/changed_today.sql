-- What changed in the last 24 hours?
SELECT valid_from AS at, kind, namespace, name, revision, deleted
FROM fleet.changes
WHERE valid_from > now() - interval '24 hours'
ORDER BY revision DESC;

-- Which ClusterLink Imports lead nowhere, and where does each break?
SELECT leaf, namespace, name, peer, broken_link, message
FROM fleet.service_imports
WHERE state = 'broken'
ORDER BY 1, 2, 3, 4;

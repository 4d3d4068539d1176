-- Which Kubernetes versions do the managed clusters run?
SELECT version, count(*) AS clusters, count(*) FILTER (WHERE state <> 'available') AS not_available
FROM fleet.clusters
GROUP BY version
ORDER BY clusters DESC, version;

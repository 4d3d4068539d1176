-- Which policies does the cluster "local-cluster" violate? Several leaves may each have one of that name.
SELECT leaf_hub_name AS leaf, namespace, name
FROM status.compliance
WHERE cluster_name = 'local-cluster' AND compliance = 'non_compliant'
ORDER BY 1, 2, 3;

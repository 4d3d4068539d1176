-- Which policies are violated on the most clusters?
SELECT namespace, name, non_compliant, unknown, clusters
FROM fleet.policies
WHERE non_compliant > 0
ORDER BY non_compliant DESC, namespace, name
LIMIT 20;

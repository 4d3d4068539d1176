-- Which leaves are silent, behind or in trouble?
SELECT name, state, last_seen, lag, problems
FROM fleet.leaves
WHERE state <> 'connected' OR lag > 0 OR problems > 0
ORDER BY problems DESC, name;

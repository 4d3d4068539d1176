-- Which errors hit the most leaves?
SELECT kind, message, count(DISTINCT leaf) AS leaves, min(since) AS since
FROM fleet.problems
WHERE cause IN ('failed', 'conflict')
GROUP BY kind, message
ORDER BY leaves DESC;

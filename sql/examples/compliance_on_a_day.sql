-- Was "local-cluster" compliant with the policy "audit" on a day, and under which version? Put the day for current_date.
SELECT leaf, compliance, revision, generation, during
FROM fleet.compliance_history
WHERE cluster = 'local-cluster' AND name = 'audit' AND during && tstzrange(current_date, current_date + 1)
ORDER BY leaf, during;

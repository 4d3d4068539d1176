# Prometheus alert rules for both services. They expect scrape jobs named hubsync-hub and hubsync-leaf.
# The charts render this file as a template, so it holds none of Prometheus's own template syntax.
groups:
  - name: hubsync
    rules:
      - alert: HubsyncDown
        expr: absent(hubsync_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No hubsync process can be scraped.
          runbook: Run "helm test hubsync --logs", and read the last line of the Pod's log.
      # Sessions come and go while a service retries, and one of these two must fire all the same.
      - alert: HubsyncNoLeader
        expr: max by (job) (hubsync_leader) == 0 and max by (job) (max_over_time(hubsync_database_up[2m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Postgres answers, but no process leads, so nothing is synced.
          runbook: Run "hubsync doctor" in the Pod, and look in "hubsync holds list" for a hold on the hub.
      - alert: HubsyncDatabaseDown
        expr: max by (job) (max_over_time(hubsync_database_up[2m])) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process has a session with Postgres. Deletions on the top hub wait.
          runbook: Run "hubsync doctor" in the Pod. Restart nothing, as the services reconnect by themselves.
      # The next three look back over a change of leader, during which every process exports 0.
      - alert: HubsyncProblems
        expr: max by (job) (max_over_time(hubsync_problems[2m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some objects are not mirrored or not applied.
          runbook: Run "hubsync status", or read fleet.problems, for each cause.
      - alert: HubsyncHolds
        expr: max by (job) (max_over_time(hubsync_holds[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A deletion or a change of placement waits for a person.
          runbook: Run "hubsync holds list", then undo the cause or run "hubsync holds confirm ID".
      - alert: HubsyncLeavesDisconnected
        expr: max by (job) (max_over_time(hubsync_disconnected_leaves[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Leaves are silent, so their status is unknown.
          runbook: Find them with "hubsync leaf list", and run "hubsync doctor" on each.
      - alert: HubsyncSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(hubsync_sync_lag_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One change in ten takes more than 5 s to be written.
          runbook: Look for CPU throttling of the Pod, lock waits in Postgres, and a slow API server or webhook.
      - alert: HubsyncBacklog
        expr: max by (job, queue) (min_over_time(hubsync_queue_depth[5m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A queue has stayed over 1,000 keys.
          runbook: Look at hubsync_errors_total by cause. With no errors, the API server or Postgres is slow.
      - alert: HubsyncErrors
        expr: sum by (job, cause) (rate(hubsync_errors_total[5m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work keeps failing and being retried.
          runbook: Read the warnings in the Pod's log, and run "hubsync doctor" there.

# How well-known kinds are reported, whichever profile or entry asks for them. The keys are ReportedKind's.
policy.open-cluster-management.io/Policy:
  # Policies often embed Secrets, and tools copy whole objects into annotations.
  only_annotations: policy.open-cluster-management.io/
  compliance: /status/status
apps.open-cluster-management.io/PlacementRule: {copies_need_status: true}
cluster.open-cluster-management.io/Placement: {ignore: [/status/lastScoreUpdateTime]}
apps.open-cluster-management.io/SubscriptionStatus: {ignore: [/statuses/packages/*/lastUpdateTime]}
apps.open-cluster-management.io/SubscriptionReport: {ignore: [/results/*/timestamp]}
coordination.k8s.io/Lease: {ignore: [/spec/renewTime]}

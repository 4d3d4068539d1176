# Open Cluster Management. Each kind's cleaning, skips and health are in ../catalogue.yaml.
kinds:
  - {apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule}
  - apiVersion: apps.open-cluster-management.io/v1
    kind: Subscription
    excludeNamespaces: [open-cluster-management]
  - apiVersion: apps.open-cluster-management.io/v1
    kind: Channel
    excludeNamespaces: [open-cluster-management]
  - {apiVersion: policy.open-cluster-management.io/v1, kind: Policy}
  - {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding}
  - {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet}
  - {apiVersion: app.k8s.io/v1beta1, kind: Application}
  - {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement}
  - {apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSet}
  - {apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding}
  - apiVersion: hub-of-hubs.open-cluster-management.io/v1
    kind: Config
    namespaces: [hoh-system]
report:
  - {apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster}
  - {apiVersion: policy.open-cluster-management.io/v1, kind: Policy}
  - {apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule}
  - {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement}
  - {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision}
  - {apiVersion: apps.open-cluster-management.io/v1alpha1, kind: SubscriptionStatus}
  - {apiVersion: apps.open-cluster-management.io/v1alpha1, kind: SubscriptionReport}

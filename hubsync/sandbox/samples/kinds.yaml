# Unless a row says otherwise, a kind is namespaced, has a status subresource, and its plural adds an "s".
app.k8s.io/v1beta1:
  Application: {short: [app]}
apps.open-cluster-management.io/v1:
  Channel: {status: false}
  PlacementRule: {}
  Subscription: {short: [appsub]}
apps.open-cluster-management.io/v1alpha1:
  SubscriptionReport: {short: [appsubreport], status: false}
  SubscriptionStatus: {plural: subscriptionstatuses, short: [appsubstatus]}
cluster.open-cluster-management.io/v1:
  ManagedCluster: {scope: Cluster, short: [mcl, mcls]}
cluster.open-cluster-management.io/v1beta1:
  Placement: {}
  PlacementDecision: {}
cluster.open-cluster-management.io/v1beta2:
  ManagedClusterSet: {scope: Cluster, short: [mclset, mclsets]}
  ManagedClusterSetBinding: {short: [mclsetbinding, mclsetbindings]}
clusterlink.net/v1alpha1:
  Export: {}
  Import: {}
  Peer: {}
hub-of-hubs.open-cluster-management.io/v1:
  Config: {}
policy.open-cluster-management.io/v1:
  PlacementBinding: {short: [pb]}
  Policy: {plural: policies, short: [plc]}
policy.open-cluster-management.io/v1beta1:
  PolicySet: {short: [plcset]}

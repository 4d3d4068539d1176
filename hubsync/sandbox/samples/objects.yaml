# team-a looks after the clusters' security; team-b ships a shop.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-b}
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: production, namespace: team-a}
spec:
  clusterSelector:
    matchLabels: {env: prod}
  clusterConditions:
    - {type: ManagedClusterConditionAvailable, status: "True"}
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: everywhere, namespace: team-a}
spec:
  clusterSelector:
    matchExpressions:
      - {key: env, operator: In, values: [dev, staging, prod]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: restricted-pods
  namespace: team-a
  annotations:
    policy.open-cluster-management.io/standards: NIST SP 800-53
    policy.open-cluster-management.io/controls: AC-6 Least Privilege
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: restricted-pods}
        spec:
          severity: high
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: v1
                kind: Namespace
                metadata:
                  name: shop
                  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: deny-ingress
  namespace: team-a
  annotations:
    policy.open-cluster-management.io/standards: NIST SP 800-53
    policy.open-cluster-management.io/controls: SC-7 Boundary Protection
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: deny-ingress}
        spec:
          severity: medium
          namespaceSelector: {include: [shop]}
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: networking.k8s.io/v1
                kind: NetworkPolicy
                metadata: {name: deny-ingress}
                spec: {podSelector: {}, policyTypes: [Ingress]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: restricted-pods, namespace: team-a}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: everywhere}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: restricted-pods}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: deny-ingress, namespace: team-a}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: production}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: deny-ingress}
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: shop, namespace: team-b}
spec:
  clusterReplicas: 2
  clusterSelector:
    matchLabels: {env: prod, region: eu}
---
apiVersion: apps.open-cluster-management.io/v1
kind: Channel
metadata: {name: shop, namespace: team-b}
spec: {type: Git, pathname: "https://git.example.com/team-b/shop.git"}
---
apiVersion: apps.open-cluster-management.io/v1
kind: Subscription
metadata:
  name: shop
  namespace: team-b
  labels: {app: shop}
  annotations:
    apps.open-cluster-management.io/git-branch: main
    apps.open-cluster-management.io/git-path: deploy/prod
spec:
  channel: team-b/shop
  placement:
    placementRef: {kind: PlacementRule, name: shop}
---
apiVersion: app.k8s.io/v1beta1
kind: Application
metadata: {name: shop, namespace: team-b}
spec:
  componentKinds:
    - {group: apps.open-cluster-management.io, kind: Subscription}
  selector:
    matchLabels: {app: shop}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: shop-quota, namespace: team-b}
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: shop-quota}
        spec:
          severity: low
          object-templates:
            - complianceType: musthave
              objectDefinition:
                apiVersion: v1
                kind: ResourceQuota
                metadata: {name: shop, namespace: shop}
                spec:
                  hard: {requests.cpu: "8", requests.memory: 16Gi}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: shop-quota, namespace: team-b}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: shop}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: shop-quota}

# ClusterLink's service catalogue.
kinds:
  - {apiVersion: clusterlink.net/v1alpha1, kind: Peer}
  - {apiVersion: clusterlink.net/v1alpha1, kind: Export}
  - {apiVersion: clusterlink.net/v1alpha1, kind: Import}
report:
  - {apiVersion: clusterlink.net/v1alpha1, kind: Peer}
  - {apiVersion: clusterlink.net/v1alpha1, kind: Export}
  - {apiVersion: clusterlink.net/v1alpha1, kind: Import}
  - apiVersion: v1
    kind: Service
    whenServed: {apiVersion: clusterlink.net/v1alpha1, kind: Export}
  - {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice}

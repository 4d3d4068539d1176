# Defaults for well-known kinds, laid under any entry for the same group and kind.
# Being listed here mirrors nothing: a profile or the config does that.

# Kubernetes
- apiVersion: v1
  kind: Namespace
  plural: namespaces
  first: true
  neverDelete: true
  placedByName: true
  skip: [{name: default}, {name: kube-*}]
  stripLabels: [kubernetes.io/metadata.name]
  stripAnnotations: [openshift.io/sa.scc.*]
  strip: [{paths: [/spec]}] # It holds only the server's finalizer.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  plural: customresourcedefinitions
  first: true
  neverDelete: true
  strip:
    - paths: [/spec/conversion/webhook/clientConfig/caBundle]
      when: {path: /metadata/annotations/cert-manager.io~1inject-ca-from}
    - paths: [/spec/conversion/webhook/clientConfig/caBundle]
      when: {path: /metadata/annotations/service.beta.openshift.io~1inject-cabundle}
  health:
    ready: [{condition: Established}]
    broken: [{condition: NamesAccepted, status: "False", message: its names clash with another CRD's}]
- apiVersion: v1
  kind: ConfigMap
  plural: configmaps
  skip: [{name: kube-root-ca.crt}, {name: openshift-service-ca.crt}]
- apiVersion: v1
  kind: ServiceAccount
  plural: serviceaccounts
  skip: [{name: default}]
  stripAnnotations: [openshift.io/internal-registry-pull-secret-ref]
  strip:
    - {paths: [/secrets/*], named: "*-token-?????"}
    - {paths: [/secrets/*, /imagePullSecrets/*], named: "*-dockercfg-?????"}
- apiVersion: v1
  kind: Service
  plural: services
  skip: &api-server [{name: kubernetes, namespace: default}]
  strip:
    - paths: [/spec/clusterIPs]
    - paths: [/spec/clusterIP]
      unless: {path: /spec/clusterIP, oneOf: [None]}
    - paths: [/spec/ports/*/nodePort, /spec/healthCheckNodePort, /spec/ipFamilies, /spec/ipFamilyPolicy]
      unlessChosen: true
- {apiVersion: v1, kind: Endpoints, plural: endpoints, skip: *api-server}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, plural: endpointslices, skip: *api-server}
- apiVersion: v1
  kind: PersistentVolumeClaim
  plural: persistentvolumeclaims
  stripAnnotations:
    - pv.kubernetes.io/*
    - volume.kubernetes.io/selected-node
    - volume.kubernetes.io/storage-provisioner
    - volume.kubernetes.io/storage-resizer
    - volume.beta.kubernetes.io/storage-provisioner
  strip:
    - paths: [/spec/volumeName]
      when: {path: /metadata/annotations/pv.kubernetes.io~1bound-by-controller}
    - {paths: [/spec/storageClassName], unlessChosen: true}
- apiVersion: v1
  kind: PersistentVolume
  plural: persistentvolumes
  skip: [{annotation: pv.kubernetes.io/provisioned-by}]
  stripAnnotations: [pv.kubernetes.io/bound-by-controller]
  strip:
    - paths: [/spec/claimRef/uid, /spec/claimRef/resourceVersion]
    - paths: [/spec/claimRef]
      when: {path: /metadata/annotations/pv.kubernetes.io~1bound-by-controller}
- apiVersion: v1
  kind: Pod
  plural: pods
  stripAnnotations: [cni.projectcalico.org/*, k8s.ovn.org/pod-networks, k8s.v1.cni.cncf.io/network-status]
  strip:
    - paths: [/spec/ephemeralContainers]
    - {paths: [/spec/nodeName, /spec/priority, /spec/preemptionPolicy, /spec/overhead], unlessChosen: true}
    - paths: [/spec/volumes/*, /spec/containers/*/volumeMounts/*, /spec/initContainers/*/volumeMounts/*]
      named: kube-api-access-?????
  health:
    ready: [{condition: Ready}]
    done: [{path: /status/phase, oneOf: [Succeeded]}]
    broken: [{path: /status/phase, oneOf: [Failed], message: the Pod failed}]
- apiVersion: apps/v1
  kind: Deployment
  plural: deployments
  stripAnnotations: [deployment.kubernetes.io/revision]
  health:
    ready:
      - &observed {path: /status/observedGeneration, message: its controller has not seen it yet}
      - &updated {path: /status/updatedReplicas, atLeast: /spec/replicas, message: not all replicas are updated}
      - {path: /status/updatedReplicas, atLeast: /status/replicas, message: old replicas are still running}
      - &available {path: /status/availableReplicas, atLeast: /spec/replicas, message: not all replicas are available}
    broken:
      - condition: Progressing
        status: "False"
        reason: ProgressDeadlineExceeded
        message: its rollout passed its progress deadline
- apiVersion: apps/v1
  kind: StatefulSet
  plural: statefulsets
  health: {ready: [*observed, *updated, *available]}
- apiVersion: apps/v1
  kind: DaemonSet
  plural: daemonsets
  stripAnnotations: [deprecated.daemonset.template.generation]
  health:
    ready:
      - *observed
      - {path: /status/updatedNumberScheduled, atLeast: /status/desiredNumberScheduled, message: not all Pods are updated}
      - {path: /status/numberAvailable, atLeast: /status/desiredNumberScheduled, message: not all Pods are available}
- apiVersion: batch/v1
  kind: Job
  plural: jobs
  stripAnnotations: [batch.kubernetes.io/job-tracking]
  strip:
    - unless: {path: /spec/manualSelector, oneOf: [true]}
      paths:
        - /spec/selector
        - /metadata/labels/controller-uid
        - /metadata/labels/job-name
        - /metadata/labels/batch.kubernetes.io~1controller-uid
        - /metadata/labels/batch.kubernetes.io~1job-name
        - /spec/template/metadata/labels/controller-uid
        - /spec/template/metadata/labels/job-name
        - /spec/template/metadata/labels/batch.kubernetes.io~1controller-uid
        - /spec/template/metadata/labels/batch.kubernetes.io~1job-name
  health:
    broken: [{condition: Failed, message: the Job failed}]
- {apiVersion: batch/v1, kind: CronJob, plural: cronjobs}
- {apiVersion: v1, kind: Node, plural: nodes}
- {apiVersion: v1, kind: LimitRange, plural: limitranges}
- {apiVersion: v1, kind: ResourceQuota, plural: resourcequotas}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, plural: horizontalpodautoscalers}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, plural: ingresses}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, plural: networkpolicies}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, plural: poddisruptionbudgets}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, plural: priorityclasses, skip: [{name: system-*}]}

# RBAC. Without escalate and bind, a leaf could hand out only the rights that it holds itself.
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  plural: roles
  skip: &bootstrap [{label: kubernetes.io/bootstrapping}, {name: "system:*"}]
  leafRules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [escalate]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  plural: clusterroles
  skip: *bootstrap
  strip: [{paths: [/rules], when: {path: /aggregationRule}}]
  leafRules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  plural: rolebindings
  skip: *bootstrap
  leafRules: [{apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [bind]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  plural: clusterrolebindings
  skip: *bootstrap
  leafRules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind]}]

# Open Cluster Management
- apiVersion: apps.open-cluster-management.io/v1
  kind: PlacementRule
  plural: placementrules
  # Argo CD 2 tracks by this label. On workloads it stays, since selectors there depend on it.
  stripLabels: &argo [app.kubernetes.io/instance]
  authorAnnotations: &author [open-cluster-management.io/user-identity, open-cluster-management.io/user-group]
- apiVersion: apps.open-cluster-management.io/v1
  kind: Subscription
  plural: subscriptions
  skip: [{annotation: apps.open-cluster-management.io/hosting-subscription}]
  stripLabels: *argo
  authorAnnotations: *author
- apiVersion: apps.open-cluster-management.io/v1
  kind: Channel
  plural: channels
  stripLabels: *argo
  authorAnnotations: *author
- apiVersion: app.k8s.io/v1beta1
  kind: Application
  plural: applications
  stripLabels: *argo
  authorAnnotations: *author
- apiVersion: policy.open-cluster-management.io/v1
  kind: Policy
  plural: policies
  derivedLabel: policy.open-cluster-management.io/root-policy
  skip: [{name: backup-restore-enabled, namespace: open-cluster-management-backup}]
  stripLabels: *argo
  health:
    ready:
      - {path: /status, message: it has not been evaluated yet}
      - path: /status/status/*/compliant
        oneOf: [Compliant, NonCompliant]
        message: not all of its clusters have evaluated it
    done: [{path: /spec/disabled, oneOf: [true]}]
- {apiVersion: policy.open-cluster-management.io/v1, kind: PlacementBinding, plural: placementbindings, stripLabels: *argo}
- {apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, plural: policysets, stripLabels: *argo}
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  plural: placements
  skip: &global-set [{name: global, namespace: open-cluster-management-global-set}]
  stripLabels: *argo
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSet
  plural: managedclustersets
  skip: [{name: default}, {name: global}]
  stripLabels: *argo
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSetBinding
  plural: managedclustersetbindings
  skip: *global-set
  stripLabels: *argo
  leafRules:
    - {apiGroups: [cluster.open-cluster-management.io], resources: [managedclustersets/bind], verbs: [create]}
- apiVersion: hub-of-hubs.open-cluster-management.io/v1
  kind: Config
  plural: configs
  finalizerName: hub-of-hubs.open-cluster-management.io/hoh-config-cleanup
  stripLabels: *argo
- {apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, plural: managedclusters}
- {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision, plural: placementdecisions}
- {apiVersion: apps.open-cluster-management.io/v1alpha1, kind: SubscriptionStatus, plural: subscriptionstatuses}
- {apiVersion: apps.open-cluster-management.io/v1alpha1, kind: SubscriptionReport, plural: subscriptionreports}

# ClusterLink
- {apiVersion: clusterlink.net/v1alpha1, kind: Peer, plural: peers}
- {apiVersion: clusterlink.net/v1alpha1, kind: Export, plural: exports}
- apiVersion: clusterlink.net/v1alpha1
  kind: Import
  plural: imports
  # 0 means unset. Left out, the field is ClusterLink's to fill on the leaf, which is then no drift.
  strip: [{paths: [/spec/targetPort], when: {path: /spec/targetPort, oneOf: [0]}}]

# Admiralty
- {apiVersion: multicluster.admiralty.io/v1alpha1, kind: PodDecision, plural: poddecisions}
- {apiVersion: multicluster.admiralty.io/v1alpha1, kind: ServiceDecision, plural: servicedecisions}

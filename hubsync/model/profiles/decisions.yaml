# Admiralty's decisions: the one leaf that a decision names makes a child from its template.
kinds:
  - &decision
    apiVersion: multicluster.admiralty.io/v1alpha1
    kind: PodDecision
    namespaces: ["${decisionNamespace}"]
    targetAnnotation: multicluster.admiralty.io/clustername
    createOnly: true
    child: &child
      apiVersion: v1
      kind: Pod
      template: /spec/template
      parentNameLabel: multicluster.admiralty.io/parent-name
      parentNamespaceLabel: multicluster.admiralty.io/parent-namespace
  - <<: *decision
    kind: ServiceDecision
    child: {<<: *child, kind: Service}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: poddecisions.multicluster.admiralty.io
spec:
  group: multicluster.admiralty.io
  scope: Namespaced
  names: {kind: PodDecision, plural: poddecisions, singular: poddecision}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Leaf, type: string, jsonPath: '.metadata.annotations.multicluster\.admiralty\.io/clustername'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A Pod to make on the leaf that the annotation multicluster.admiralty.io/clustername names.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [template]
              properties:
                template:
                  description: The metadata and spec of the Pod, which is made once and never updated.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true

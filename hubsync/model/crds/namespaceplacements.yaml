apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespaceplacements.hubsync.io
spec:
  group: hubsync.io
  scope: Cluster
  names: {kind: NamespacePlacement, plural: namespaceplacements, singular: namespaceplacement, shortNames: [nsp]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Selected, type: integer, jsonPath: .status.selectedCount}
        - {name: Unselected, type: integer, jsonPath: .status.unselectedCount}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Rollout, type: string, jsonPath: .status.rollout.phase}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Which leaves get the objects of the namespace of the same name, in what order, with what values.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: &dns-label {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!(has(self.leaves) && has(self.leafSelector))"
                  message: set leaves or leafSelector, not both
                - rule: >-
                    has(self.leaves) || has(self.leafSelector) || has(self.rollout)
                    || (has(self.overrides) && size(self.overrides) > 0)
                  message: set leaves, leafSelector, rollout or overrides
              properties:
                leaves:
                  description: The leaves, by name. An empty list is none. A name takes effect once it is registered.
                  type: array
                  maxItems: 10000
                  items: *dns-label
                leafSelector: &selector
                  description: Leaves, by their labels. An empty selector matches all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 32
                      additionalProperties: &label-value
                        type: string
                        maxLength: 63
                        pattern: "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
                      x-kubernetes-validations:
                        - rule: >-
                            self.all(key, key.matches('^([a-z0-9][-a-z0-9.]*/)?[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?$'))
                          message: each key must be a label key, such as env or example.com/region
                    matchExpressions:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'
                          operator: {type: string, maxLength: 12, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 1000, items: *label-value}
                rollout:
                  description: Deliver each change stage by stage, while the stages before are healthy.
                  type: object
                  required: [stages]
                  properties:
                    stages:
                      description: A leaf belongs to the first stage that matches it, else to an implicit last one.
                      type: array
                      minItems: 1
                      maxItems: 20
                      x-kubernetes-validations:
                        - rule: self.all(a, self.exists_one(b, a.name == b.name))
                          message: two stages have the same name
                      items:
                        type: object
                        required: [name, leafSelector]
                        properties:
                          name: *dns-label
                          leafSelector: *selector
                          soak: &duration
                            description: How long the stage must stay healthy before the next opens, such as 10m.
                            type: string
                            maxLength: 32
                            pattern: '^(0|([0-9]{1,9}(\.[0-9]{1,9})?(ms|s|m|h|d))+)$'
                          maxFailures:
                            description: How many of the stage's leaves may fail. The default is 0.
                            type: integer
                            format: int32
                            minimum: 0
                          approval:
                            description: Wait for "hubsync rollout approve" before this stage opens.
                            type: boolean
                    onFailure:
                      description: Halt, the default, stops a failed rollout. Rollback also undoes it.
                      type: string
                      enum: [Halt, Rollback]
                    deadline:
                      <<: *duration
                      description: How long a stage may take to become healthy before it has failed, such as 30m.
                      x-kubernetes-validations:
                        - {rule: "self.matches('[1-9]')", message: it must be more than 0}
                    policySettle:
                      <<: *duration
                      description: How long a Policy's status may still be about the spec before. The default is 30s.
                overrides:
                  description: Per-leaf values, applied in order.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    required: [target, patch]
                    properties:
                      target:
                        description: The objects to patch. With no name, all of the kind.
                        type: object
                        required: [kind]
                        properties:
                          kind: {type: string, minLength: 1, maxLength: 317}
                          name: {type: string, minLength: 1, maxLength: 253}
                      leafSelector: *selector
                      patch:
                        description: A JSON merge patch, in whose strings ${leaf.name} and ${leaf.labels.KEY} are filled in.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
            status:
              description: Written by hubsync.
              type: object
              x-kubernetes-preserve-unknown-fields: true

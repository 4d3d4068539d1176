# The source of both charts' values.yaml and values.schema.json, which deploy/generate.py writes.
# Each entry is a JSON Schema, with `default` (or `defaults` by role), and `only` if one chart alone has it.
image:
  description: Required. The image that you built from the Dockerfile, with its tag or digest.
  type: string
  default: ""
imagePullPolicy:
  description: Always, IfNotPresent or Never.
  enum: [Always, IfNotPresent, Never]
  default: IfNotPresent
imagePullSecrets:
  description: "As in a Pod: [{name: my-secret}]."
  type: array
  default: []
database:
  description: |
    Existing Secrets in the release's namespace.
      secret       holds the service's database URL, under `key`
      ownerSecret  on the hub, holds the owner's URL for migrations, under the same key. Empty: use `secret`
      caSecret     holds Postgres's CA, under `caKey`. Empty: trust the image's public roots
  type: object
  additionalProperties: false
  required: [secret, key, caKey]
  properties:
    secret: &text {type: string, minLength: 1}
    key: *text
    ownerSecret: {type: string}
    caSecret: {type: string}
    caKey: *text
  defaults:
    hub: {secret: hubsync-database, key: DATABASE_URL, ownerSecret: "", caSecret: "", caKey: ca.crt}
    leaf: {secret: hubsync-database, key: DATABASE_URL, caSecret: "", caKey: ca.crt}
config:
  description: |
    The hub's config, as in docs/configuration.md. Empty means the ocm profile.
    Give both charts the same: each derives its RBAC from it, though only the hub service reads it.
  default: {}
watchNamespaces:
  only: hub
  description: Mirror only these namespaces, which must exist, with Roles there in place of cluster-wide rights.
  type: array
  uniqueItems: true
  items: &namespace {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}
  default: []
stateNamespace:
  only: leaf
  description: |
    Where the leaf keeps the ConfigMap hubsync-leaf, by which it notices a restored database.
    It should outlive the release and its namespace.
  <<: *namespace
  default: kube-system
extraRules:
  description: More rules for the ClusterRole, such as those that an admission webhook asks of writers.
  type: array
  items: {type: object, required: [apiGroups, resources, verbs]}
  default: []
replicas:
  description: One process acts and the others stand by. More than one brings a PodDisruptionBudget.
  type: integer
  minimum: 0
  defaults: {hub: 2, leaf: 1}
migrate:
  only: hub
  description: Run "hubsync db migrate" in a Job before each install and upgrade.
  type: boolean
  default: true
installCRDs:
  only: hub
  description: Install and upgrade NamespacePlacement, and the decisions profile's CRDs if it is on. None is ever deleted.
  type: boolean
  default: true
releaseOnUninstall:
  only: hub
  description: Take our finalizers off in a Job after an uninstall. Turn it off for plain manifests, which have no hooks.
  type: boolean
  default: true
resources:
  description: docs/install.md has the measurements. The limit leaves room to run the CLI beside the service.
  type: object
  defaults:
    hub: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
    leaf: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
monitoring:
  description: A PodMonitor and the alert rules, for the Prometheus Operator, with the labels that it selects by.
  type: object
  additionalProperties: false
  properties:
    enabled: {type: boolean}
    labels: &texts {type: object, additionalProperties: {type: string}}
  default: {enabled: false, labels: {}}
logLevel:
  description: debug, info, warning or error.
  enum: [debug, info, warning, error]
  default: info
env: {description: More environment variables., type: array, items: {type: object, required: [name]}, default: []}
podLabels: {<<: *texts, description: For the service's and the Jobs' Pods., default: {}}
podAnnotations: {<<: *texts, description: For the service's Pods., default: {}}
nodeSelector: {<<: *texts, description: As in a Pod., default: {}}
tolerations: {description: As in a Pod., type: array, default: []}
affinity: {description: As in a Pod., type: object, default: {}}
priorityClassName: {description: As in a Pod., type: string, default: ""}

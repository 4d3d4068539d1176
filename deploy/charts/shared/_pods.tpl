{{/* Both charts link to this folder. A chart's name says which service it runs. */}}
{{- define "hubsync.role" }}{{ trimPrefix "hubsync-" .Chart.Name }}{{ end }}

{{/* The release "hubsync" gives hubsync-hub. It is short enough for a suffix. */}}
{{- define "hubsync.name" }}
{{- $role := include "hubsync.role" . }}
{{- printf "%s-%s" (.Release.Name | trimSuffix (print "-" $role) | replace "." "-" | trunc 45 | trimSuffix "-") $role }}
{{- end }}

{{/* (list $ COMPONENT). Only the service's Pods match its Deployment, budget and monitor. */}}
{{- define "hubsync.labels" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* (list $ COMPONENT): the name, namespace and labels of one of the component's objects. */}}
{{- define "hubsync.metadata" -}}
name: {{ include "hubsync.name" (first .) }}{{ if ne (last .) "service" }}-{{ last . }}{{ end }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "hubsync.labels" . | nindent 2 }}
{{- end }}

{{/* A Pod's spec. Takes root and args, and optionally account, secret (the database's), config (a ConfigMap) and serves. */}}
{{- define "hubsync.pod" }}
{{- $values := .root.Values }}
{{- $ca := and .secret $values.database.caSecret }}
{{- if .account }}
serviceAccountName: {{ .account }}
{{- end }}
automountServiceAccountToken: {{ not (empty .account) }}
enableServiceLinks: false
restartPolicy: {{ if .serves }}Always{{ else }}Never{{ end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
containers:
  - name: hubsync
    image: {{ required "set image to the one that you built from the Dockerfile: none is published" $values.image | quote }}
    imagePullPolicy: {{ $values.imagePullPolicy }}
    args: {{ toJson .args }}
    env:
      - {name: HUBSYNC_LOG_LEVEL, value: {{ quote $values.logLevel }}}
      {{- if .secret }}
      - name: DATABASE_URL
        valueFrom:
          secretKeyRef: {name: {{ quote .secret }}, key: {{ quote $values.database.key }}}
      {{- end }}
      {{- if $ca }}
      - {name: PGSSLROOTCERT, value: /etc/hubsync/ca/ca.crt}
      {{- end }}
      {{- if .config }}
      - {name: HUBSYNC_CONFIG, value: /etc/hubsync/config/config.yaml}
      - {name: WATCH_NAMESPACE, value: {{ join "," $values.watchNamespaces | quote }}}
      {{- end }}
      {{- with $values.stateNamespace }}
      - {name: HUBSYNC_STATE_NAMESPACE, value: {{ quote . }}}
      {{- end }}
      {{- range $values.env }}
      - {{ toJson . }}
      {{- end }}
    {{- if .serves }}
    ports:
      - {name: metrics, containerPort: 8384}
    # A minute without an answer: a first list of 100,000 objects on a throttled CPU must not count as a hang.
    livenessProbe:
      httpGet: {path: /healthz, port: metrics}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: metrics}
      timeoutSeconds: 5
      periodSeconds: 5
    {{- end }}
    resources: {{ toJson $values.resources }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- if $ca }}
      - {name: ca, mountPath: /etc/hubsync/ca, readOnly: true}
      {{- end }}
      {{- if .config }}
      - {name: config, mountPath: /etc/hubsync/config, readOnly: true}
      {{- end }}
volumes:
  - name: tmp
    emptyDir: {sizeLimit: 16Mi}
  {{- if $ca }}
  - name: ca
    secret:
      secretName: {{ quote $ca }}
      items: [{key: {{ quote $values.database.caKey }}, path: ca.crt}]
  {{- end }}
  {{- if .config }}
  - name: config
    configMap: {name: {{ .config }}}
  {{- end }}
{{- end }}

{{/* (list $ ARGS SERVES): a Pod with all that the service has. */}}
{{- define "hubsync.servicePod" }}
{{- $root := first . }}
{{- $name := include "hubsync.name" $root }}
{{- $config := ternary $name "" (eq (include "hubsync.role" $root) "hub") }}
{{- include "hubsync.pod" (dict "root" $root "args" (index . 1) "serves" (last .) "account" $name "secret" $root.Values.database.secret "config" $config) | trim }}
{{- end }}

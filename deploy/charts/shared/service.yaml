{{- $labels := include "hubsync.labels" (list . "service") }}
{{- $role := include "hubsync.role" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hubsync.metadata" (list . "service") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A standby is ready, so the new Pod stands by before the old one goes.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (fromYaml $labels) .Values.podLabels | toJson }}
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- if eq $role "hub" }}
      {{- $_ := set $annotations "checksum/config" (toJson .Values.config | sha256sum) }}
      {{- end }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "hubsync.servicePod" (list . (list "run" $role "--metrics-address=:8384") true) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "hubsync.metadata" (list . "service") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{ include "hubsync.account" (dict "root" . "component" "service" "needs" $role) }}

{{- if .Values.monitoring.enabled }}
{{- $metadata := include "hubsync.metadata" (list . "service") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "hubsync.labels" (list . "service") | nindent 6 }}
  podMetricsEndpoints: [{port: metrics}]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec: {{- include (print .Template.BasePath "/shared/_alerts.yaml") . | nindent 2 }}
{{- end }}

{{- define "hubsync.config" }}
apiVersion: v1
kind: ConfigMap
data:
  config.yaml: | {{- toYaml .Values.config | nindent 4 }}
{{- end }}
{{- include "hubsync.config" . }}
metadata: {{- include "hubsync.metadata" (list . "service") | nindent 2 }}

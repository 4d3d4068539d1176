{{- if .Values.migrate }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hubsync.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  # For plain manifests, where nothing else removes it before the next apply.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {{ merge (include "hubsync.labels" (list . "migrate") | fromYaml) .Values.podLabels | toJson }}
    spec:
      {{- $secret := .Values.database.ownerSecret | default .Values.database.secret }}
      {{- include "hubsync.pod" (dict "root" . "args" (list "db" "migrate") "secret" $secret) | trim | nindent 6 }}
{{- end }}

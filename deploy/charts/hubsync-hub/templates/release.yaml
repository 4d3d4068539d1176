{{- /*
After the delete and not before: by then the service has lost its Pods and its rights, so it can put no finalizer back.
The Job therefore brings its own account and config. It needs no database.
*/}}
{{- if .Values.releaseOnUninstall }}
{{- $name := print (include "hubsync.name" .) "-release" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- include "hubsync.config" . }}
metadata:
  {{- include "hubsync.metadata" (list . "release") | nindent 2 }}
  annotations: {{ toJson $hook }}
{{ include "hubsync.account" (dict "root" . "component" "release" "needs" "release" "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hubsync.metadata" (list . "release") | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{ merge (include "hubsync.labels" (list . "release") | fromYaml) .Values.podLabels | toJson }}
    spec: {{- include "hubsync.pod" (dict "root" . "args" (list "release") "account" $name "config" $name) | trim | nindent 6 }}
{{- end }}

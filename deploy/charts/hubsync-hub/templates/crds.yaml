{{- /* Templates and not crds/, so that upgrades renew them. Deleting one would delete every placement. */}}
{{- if .Values.installCRDs }}
{{- $files := ternary "*" "namespaceplacements" (has "decisions" (.Values.config.profiles | default list)) }}
{{- range $path, $_ := .Files.Glob (printf "definitions/%s.yaml" $files) }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}

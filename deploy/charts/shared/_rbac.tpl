{{/* Applies the facts in _rights.yaml to the values. A test holds the result equal to hubsync/model/rbac.py's. */}}

{{/* (list $ FACTS SECTION): the "kinds" or "report" entries by name, layered as the hub layers them. */}}
{{- define "hubsync.entries" }}
{{- $config := (first .).Values.config }}
{{- $facts := index . 1 }}
{{- $section := last . }}
{{- $written := list }}
{{- range ternary $config.profiles (list "ocm") (hasKey $config "profiles") }}
{{- $written = concat $written (get (get $facts.profiles .) $section) }}
{{- end }}
{{- $entries := dict }}
{{- range concat $written (get $config $section | default list) }}
{{- $base := include "hubsync.known" (list $facts .) | fromJson }}
{{- $base = get $entries $base.key | default $base }}
{{- $rules := concat ($base.leafRules | default list) (.leafRules | default list) }}
{{- $_ := set $entries $base.key (set (mergeOverwrite $base (deepCopy (pick . "plural" "child"))) "leafRules" $rules) }}
{{- end }}
{{- toJson $entries }}
{{- end }}

{{/* (list FACTS ENTRY): what the catalogue has on a kind, or else a plural guessed as CRD generators do. */}}
{{- define "hubsync.known" }}
{{- $entry := last . }}
{{- $group := regexReplaceAll "/?[^/]*$" $entry.apiVersion "" }}
{{- $key := print $entry.kind "." $group | trimSuffix "." }}
{{- $stem := regexReplaceAll "([^aeiou])y$" (regexReplaceAll "(s|x|z|ch|sh)$" (lower $entry.kind) "${1}e") "${1}ie" }}
{{- merge (dict "key" $key "group" $group) (get (first .).kinds $key | default dict) (dict "plural" (print $stem "s")) | toJson }}
{{- end }}

{{/* (list RULES NAMESPACES GROUP RESOURCE NAME VERBS) adds to RULES, which is by namespace. "" is the cluster. */}}
{{- define "hubsync.grant" }}
{{- $rules := first . }}
{{- $rule := dict "apiGroups" (list (index . 2)) "resources" (list (index . 3)) "verbs" (last .) }}
{{- with index . 4 }}{{ $_ := set $rule "resourceNames" (list .) }}{{ end }}
{{- range index . 1 }}{{ $_ := set $rules . (append (get $rules . | default list) $rule | uniq) }}{{ end }}
{{- end }}

{{/* (list $ NEEDS): the rules of "hub", "leaf" or "release", by namespace. */}}
{{- define "hubsync.rules" }}
{{- $root := first . }}
{{- $needs := last . }}
{{- $facts := include (print $root.Template.BasePath "/shared/_rights.yaml") $root | fromYaml }}
{{- $cluster := list "" }}
{{- $watched := $root.Values.watchNamespaces }}
{{- $places := dict "cluster" $cluster "state" (list $root.Values.stateNamespace) "events" $cluster }}
{{- if $watched }}{{ $_ := set $places "events" (append $watched "default") }}{{ end }}
{{- $rules := dict "" $root.Values.extraRules }}
{{- range get $facts.fixed $needs | default list }}
  {{- include "hubsync.grant" (list $rules (get $places .where) .group .resource .name .verbs) }}
{{- end }}
{{- range include "hubsync.entries" (list $root $facts "kinds") | fromJson }}
  {{- if eq $needs "leaf" }}
    {{- $made := . }}
    {{- with .child }}{{ $made = include "hubsync.known" (list $facts .) | fromJson }}{{ end }}
    {{- $verbs := get $facts.verbs (ternary "copied" "neverDeleted" (empty .neverDelete)) }}
    {{- include "hubsync.grant" (list $rules $cluster $made.group $made.plural "" $verbs) }}
    {{- $_ := set $rules "" (concat (get $rules "") (.leafRules | default list)) }}
  {{- else }}
    {{- /* A kind whose scope is not known gets a ClusterRole, which serves either scope. */}}
    {{- $scopes := and .namespaced $watched | default $cluster }}
    {{- $verbs := get $facts.verbs (ternary "mirrored" "released" (eq $needs "hub")) }}
    {{- include "hubsync.grant" (list $rules $scopes .group .plural "" $verbs) }}
    {{- if and (eq $needs "hub") .rolledUp }}
      {{- include "hubsync.grant" (list $rules $scopes .group (print .plural "/status") "" $facts.verbs.rolledUp) }}
    {{- end }}
    {{- if and (eq $needs "hub") (contains "." .group) }}
      {{- include "hubsync.grant" (list $rules $cluster "apiextensions.k8s.io" "customresourcedefinitions" (print .plural "." .group) (list "get")) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if eq $needs "leaf" }}
  {{- range include "hubsync.entries" (list $root $facts "report") | fromJson }}
    {{- include "hubsync.grant" (list $rules $cluster .group .plural "" $facts.verbs.reported) }}
  {{- end }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* A ServiceAccount, with its roles and bindings. Takes root, component, needs and optionally annotations. */}}
{{- define "hubsync.account" }}
{{- $account := include "hubsync.metadata" (list .root .component) | fromYaml }}
{{- with .annotations }}{{ $_ := set $account "annotations" . }}{{ end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $account | nindent 2 }}
{{- range $namespace, $rules := include "hubsync.rules" (list .root .needs) | fromJson }}
{{- if $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* These live outside the release's namespace, where another release may have the same name. */}}
{{- $metadata := set (omit $account "namespace") "name" (print $account.name ":" $account.namespace) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
{{- range $rules }}
  - {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account.name }}, namespace: {{ quote $account.namespace }}}
{{- end }}
{{- end }}
{{- end }}

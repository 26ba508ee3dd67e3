{{- define "rejoin.name" -}}
{{- contains "rejoin" .Release.Name | ternary .Release.Name (print .Release.Name "-rejoin") | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "rejoin.selector" -}}
app.kubernetes.io/name: rejoin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rejoin.labels" -}}
{{ include "rejoin.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The worker's rejoin.yaml. */}}
{{- define "rejoin.config" -}}
{{- $temporal := .Values.temporal }}
{{- $bmc := dict "username" .Values.bmc.username "password_file" "/etc/rejoin/bmc/password" }}
{{- if .Values.bmc.ca }}
{{- $_ := set $bmc "ca_file" "/etc/rejoin/config/bmc-ca.crt" }}
{{- end }}
{{- $own := dict
  "inventory" "/etc/rejoin/inventory/inventory.csv"
  "state_dir" "/var/lib/rejoin/state"
  "namespace" .Values.probe.namespace
  "temporal" (dict "address" $temporal.address "namespace" $temporal.namespace "task_queue" $temporal.taskQueue "ui_url" $temporal.uiURL)
  "metrics" (dict "listen" (printf ":%d" (int .Values.metrics.port)))
  "bmc" $bmc }}
{{- if not .Values.windows.enabled }}
{{- $_ := set $own "maintenance" (dict "skip" true) }}
{{- end }}
{{- mustMergeOverwrite (deepCopy .Values.config) $own | toYaml }}
{{- end }}

{{/*
A role and its binding to the worker, up to the key "rules".
Takes the root context, a suffix for the name, and a namespace or "" for the whole cluster.
*/}}
{{- define "rejoin.role" -}}
{{- $root := index . 0 }}
{{- $name := printf "%s-%s" (include "rejoin.name" $root) (index . 1) }}
{{- $namespace := index . 2 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $name "labels" (include "rejoin.labels" $root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "rejoin.name" $root }}, namespace: {{ $root.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end }}

{{/* The value "driver", or else what the cluster shows. A component is known by its container. */}}
{{- define "rejoin.driver" -}}
{{- $driver := deepCopy .Values.driver }}
{{- if not $driver.namespace }}
{{- range $kind := list "Deployment" "DaemonSet" }}
{{- range $owner := (lookup "apps/v1" $kind "" "").items }}
{{- range $owner.spec.template.spec.containers }}
{{- if and (eq $kind "Deployment") (eq .name "compute-domain") }}
{{- $_ := set $driver "namespace" $owner.metadata.namespace }}
{{- else if or (eq .name "compute-domains") (has "gpu-feature-discovery" (default list .command)) }}
{{- $_ := set $driver "otherNamespaces" (append $driver.otherNamespaces $owner.metadata.namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $driver }}
{{- end }}

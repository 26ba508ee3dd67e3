{{- if .Values.alerts.enabled }}
{{- $name := include "rejoin.name" . }}
{{- $labels := merge (include "rejoin.labels" . | fromYaml) .Values.alerts.labels }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $ours := printf "job=\"%s-metrics\", namespace=\"%s\"" $name .Release.Namespace -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | replace "job=\"rejoin\"" $ours | fromYaml | toYaml | nindent 2 }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "rejoin.selector" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: 1m}
{{- end }}

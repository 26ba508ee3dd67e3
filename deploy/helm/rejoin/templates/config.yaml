apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "rejoin.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rejoin.labels" . | nindent 4 }}
data:
  rejoin.yaml: | {{- include "rejoin.config" . | nindent 4 }}
  {{- with .Values.bmc.ca }}
  bmc-ca.crt: {{ toJson . }}
  {{- end }}
{{- with .Values.inventory.csv }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Values.inventory.configMap | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "rejoin.labels" $ | nindent 4 }}
data:
  inventory.csv: {{ toJson . }}
  {{- with $.Values.inventory.known }}
  known-bmcs: {{ toJson . }}
  {{- end }}
{{- end }}

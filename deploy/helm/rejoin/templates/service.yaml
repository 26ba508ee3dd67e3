{{- /* Metrics only. The embedded server and its UI have no login, so they stay on the pod's loopback. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "rejoin.name" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rejoin.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "rejoin.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int .Values.metrics.port }}, targetPort: metrics}

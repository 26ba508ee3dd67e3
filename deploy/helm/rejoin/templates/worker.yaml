{{- $name := include "rejoin.name" . }}
{{- $embedded := empty .Values.temporal.address }}
{{- $tls := .Values.temporal.tls }}
{{- $secured := or $tls.enabled $tls.serverName $tls.caSecret $tls.clientSecret .Values.temporal.apiKeySecret }}
{{- if and $embedded (gt (int .Values.replicas) 1) }}
{{- fail "the embedded Temporal server has one replica: set temporal.address, or replicas=1" }}
{{- end }}
{{- if and $embedded $secured }}
{{- fail "temporal.tls and temporal.apiKeySecret are for an external Temporal: set temporal.address" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rejoin.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    type: {{ $embedded | ternary "Recreate" "RollingUpdate" }}
  selector:
    matchLabels: {{- include "rejoin.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "rejoin.labels" . | nindent 8 }}
      annotations:
        # A new configuration restarts the worker. A new inventory needs no restart.
        checksum/config: {{ print (include "rejoin.config" .) .Values.bmc.ca | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named rejoin or temporal would set variables that the worker reads.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {{- include "rejoin.podSecurity" . | nindent 8 }}
      affinity: {{ toJson .Values.affinity }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: worker
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [worker]
          env:
            - {name: REJOIN_CONFIG, value: /etc/rejoin/config/rejoin.yaml}
            - {name: REJOIN_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- if $secured }}
            - {name: TEMPORAL_TLS, value: "true"}
            {{- end }}
            {{- with $tls.serverName }}
            - {name: TEMPORAL_TLS_SERVER_NAME, value: {{ quote . }}}
            {{- end }}
            {{- if $tls.caSecret }}
            - {name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/rejoin/temporal-ca/ca.crt}
            {{- end }}
            {{- if $tls.clientSecret }}
            - {name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/rejoin/temporal-client/tls.crt}
            - {name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/rejoin/temporal-client/tls.key}
            {{- end }}
            {{- with .Values.temporal.apiKeySecret }}
            - {name: TEMPORAL_API_KEY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: api-key}}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ int .Values.metrics.port }}}
          # The embedded server checks its whole database before it answers.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- $secrets := dict "bmc" .Values.bmc.secret "temporal-ca" $tls.caSecret "temporal-client" $tls.clientSecret }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/rejoin}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/rejoin/config, readOnly: true}
            - {name: inventory, mountPath: /etc/rejoin/inventory, readOnly: true}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/rejoin/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- if or $embedded .Values.persistence.existingClaim }}
        - {name: state, persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: inventory, configMap: {name: {{ quote .Values.inventory.configMap }}}}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}, defaultMode: 288}} # 0440
        {{- end }}
        {{- end }}

{{- /*
The embedded server listens on the worker's loopback alone, so the job runs its
command in the worker's pod. It then needs no configuration or Secret of its own.
*/}}
{{- if .Values.nightly.enabled }}
{{- $worker := include "rejoin.name" . }}
{{- $name := printf "%s-nightly" (trunc 44 $worker | trimSuffix "-") }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" (include "rejoin.labels" . | fromYaml) -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ $worker }}], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  schedule: {{ quote .Values.nightly.schedule }}
  timeZone: {{ quote .Values.nightly.timeZone }}
  # A night that was missed is not made up for by day.
  startingDeadlineSeconds: 1800
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        metadata:
          # Not the worker's labels, by which kubectl picks a pod.
          labels: {app.kubernetes.io/name: rejoin-nightly, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
        spec:
          serviceAccountName: {{ $name }}
          restartPolicy: Never
          enableServiceLinks: false
          securityContext: {{- include "rejoin.podSecurity" . | nindent 12 }}
          affinity: {{ toJson .Values.affinity }}
          nodeSelector: {{ toJson .Values.nodeSelector }}
          tolerations: {{ toJson .Values.tolerations }}
          {{- with .Values.image.pullSecrets }}
          imagePullSecrets:
            {{- range . }}
            - name: {{ quote . }}
            {{- end }}
          {{- end }}
          containers:
            - name: kubectl
              image: {{ required "nightly.enabled needs nightly.image: one whose entrypoint is kubectl" .Values.nightly.image | quote }}
              args: {{ concat
                (list "exec" (print "--namespace=" .Release.Namespace) (print "deployment/" $worker) "--container=worker" "--")
                (list "rejoin" "qualify" "--stale" "--yes" "--detach" "--note=nightly" (print "--until=" .Values.nightly.until))
                .Values.nightly.args | toJson }}
              resources:
                requests: {cpu: 10m, memory: 64Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
{{- end }}

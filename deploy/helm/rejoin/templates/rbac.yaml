{{- /* A test holds these rules equal to the table in internal/cluster/permissions.go. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "rejoin.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rejoin.labels" . | nindent 4 }}

{{ include "rejoin.role" (list . "read" "") }}
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates, resourceslices], verbs: [list, watch]}
  - {apiGroups: [resource.nvidia.com], resources: [computedomains, computedomaincliques], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch]}
  # What remediators are doing.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [fault-quarantine, circuit-breaker, fault-quarantine-circuit-breaker], verbs: [get]}
  - {apiGroups: [janitor.dgxc.nvidia.com], resources: [rebootnodes, terminatenodes, gpuresets], verbs: [list]}
  - {apiGroups: [nvsentinel.dgxc.nvidia.com], resources: [externalremediationrequests, maintenancerequests], verbs: [list]}
  - {apiGroups: [remediation.medik8s.io], resources: [nodehealthchecks], verbs: [list]}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}

{{ include "rejoin.role" (list . "locks" "rejoin") }}
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [rejoin], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update, delete]}

{{ include "rejoin.role" (list . "node-clocks" "kube-node-lease") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}

{{ include "rejoin.role" (list . "probe" .Values.probe.namespace) }}
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{ .Values.probe.namespace | quote }}], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  # To ask whether the probe would be admitted. The pod is only ever a dry run.
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [create, delete]}
  - {apiGroups: [resource.nvidia.com], resources: [computedomains], verbs: [get, create, delete]}
{{- if .Values.windows.enabled }}

{{ include "rejoin.role" (list . "windows" "") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
{{- end }}
{{- $driver := include "rejoin.driver" . | fromYaml }}
{{- if .Values.links.enabled }}

{{ include "rejoin.role" (list . "links" (required "links.enabled needs driver.namespace: the DRA driver's controller was not found" $driver.namespace)) }}
rules:
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
{{- end }}
{{- if .Values.logs.enabled }}
{{- range append $driver.otherNamespaces $driver.namespace | compact | uniq }}

{{ include "rejoin.role" (list $ "logs" .) }}
rules:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
{{- end }}
{{- end }}

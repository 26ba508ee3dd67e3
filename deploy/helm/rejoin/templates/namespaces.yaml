{{- range $name := list "rejoin" .Values.probe.namespace | uniq }}
{{- /* One that is there already, and is not this release's, is left as it is. */}}
{{- $found := lookup "v1" "Namespace" "" $name }}
{{- $ours := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found) $.Release.Name }}
{{- if and $.Values.createNamespaces (ne $name $.Release.Namespace) (or $ours (not $found)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "rejoin.labels" $ | nindent 4 }}
    # The right to create a DaemonSet is then no right to run a privileged pod.
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # Reboot records guard against a second reboot, so they outlive the release.
    helm.sh/resource-policy: keep
{{- end }}
{{- end }}

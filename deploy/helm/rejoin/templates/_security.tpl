{{/*
A pod's security context. Its user is the value runAsUser, or else the first that the
namespace allows. Where OpenShift has yet to give the namespace a range, it chooses.
*/}}
{{- define "rejoin.podSecurity" -}}
{{- $range := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "annotations" "openshift.io/sa.scc.uid-range" "" }}
{{- $usual := .Capabilities.APIVersions.Has "security.openshift.io/v1" | ternary 0 65532 -}}
runAsNonRoot: true
{{- with coalesce .Values.runAsUser (regexFind "^[0-9]+" $range) $usual | int64 }}
runAsUser: {{ . }}
runAsGroup: {{ . }}
fsGroup: {{ . }}
{{- end }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end }}

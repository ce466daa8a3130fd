{{- define "labels" -}}
app.kubernetes.io/instance: {{ index . 0 | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* These two meet the "restricted" Pod Security Standard. */}}
{{- define "hardenedPod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "hardenedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- $proxy := include "labels" (list .Release.Name "proxy") }}
# An agent gets no DNS, which would be a way out, so it names the proxy by the Service's address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-agents
spec:
  podSelector:
    matchLabels: {{- toYaml .Values.agentLabels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{- $proxy | nindent 14 }}
      ports:
        - {port: {{ .Values.port }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
spec:
  podSelector:
    matchLabels: {{- $proxy | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- toYaml .Values.agentLabels | nindent 14 }}
      ports:
        - {port: {{ .Values.port }}}
    {{- with .Values.metricsFrom }}
    - from: {{- toYaml . | nindent 8 }}
      ports:
        - {port: {{ $.Values.metricsPort }}}
    {{- end }}

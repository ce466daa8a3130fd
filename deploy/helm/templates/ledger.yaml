{{- if .Values.ledger.enabled }}
{{- $labels := include "labels" (list .Release.Name "ledger") }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-ledger
spec:
  serviceName: {{ .Release.Name }}-ledger
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "hardenedPod" . | nindent 6 }}
      containers:
        - name: ledger
          image: {{ .Values.ledger.image | quote }}
          command: [redis-server, --dir, /data, --appendonly, "yes", --appendfsync, always, --protected-mode, "no"]
          {{- include "hardenedContainer" . | nindent 10 }}
          readinessProbe:
            tcpSocket: {port: 6379}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ toJson .Values.ledger.storageClassName }}
        resources:
          requests: {storage: {{ .Values.ledger.storage }}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-ledger
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {port: 6379}
---
# It has no password, so only the proxy may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-ledger
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "labels" (list .Release.Name "proxy") | nindent 14 }}
{{- end }}

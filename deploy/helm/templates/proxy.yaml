{{- $labels := include "labels" (list .Release.Name "proxy") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "hardenedPod" . | nindent 6 }}
      containers:
        - name: proxy
          image: {{ required "Push the image of `make image`, and add --set image=NAME" .Values.image | quote }}
          {{- include "hardenedContainer" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          env:
            - {name: HERMES_HOME, value: /keys}
            - {name: HERMES_EGRESS_HOME, value: /state}
          ports:
            - {name: proxy, containerPort: {{ .Values.port }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: metrics}
          volumeMounts: # whole, since a subPath would not see a Secret change
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: state, mountPath: /state, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: {{ .Values.keysSecret | quote }}, defaultMode: 288} # 0440
        - name: state
          secret: {secretName: {{ .Values.stateSecret | quote }}, defaultMode: 288}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: proxy, port: {{ .Values.port }}, targetPort: proxy}

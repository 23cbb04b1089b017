{{- if .Values.keeper.enabled }}
{{- $it := list $ "keeper" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "whosit.metadata" $it | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "whosit.metadata" $it | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "whosit.selector" $it | nindent 6 }}
  template:
    metadata:
      {{- include "whosit.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "whosit.podSpec" $it | nindent 6 }}
      containers:
        - {{ include "whosit.container" $it | indent 10 | trim }}
          args:
            - kube
            - keep
            - "--listen={{ .Values.listenAddress }}:9471"
            - --log-format={{ .Values.logFormat }}
            - {{ printf "--plan=%s" (include "whosit.plan" $) | toJson }}
          ports:
            - {name: http, containerPort: 9471}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
{{- end }}

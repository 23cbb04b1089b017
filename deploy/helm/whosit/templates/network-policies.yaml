{{- define "whosit.networkPolicy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "whosit.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "whosit.selector" . | nindent 6 }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $namespaces := include "whosit.namespaces" $ | fromJsonArray }}
{{- if .Values.serviceMonitor.enabled }}
{{- $namespaces = append $namespaces .Values.serviceMonitor.prometheusNamespace | uniq }}
{{- end }}
{{ include "whosit.networkPolicy" (list $ "publisher") }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9470, protocol: TCP}]
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $namespaces }}}
        {{- range .Values.networkPolicy.extraPeers }}
        - {{ toJson . }}
        {{- end }}
{{- if .Values.webhook.enabled }}
---
{{ include "whosit.networkPolicy" (list $ "webhook") }}
  policyTypes: [Ingress, Egress]
  {{- /* No selector can name the API server. */}}
  ingress:
    - ports: [{port: 9443, protocol: TCP}]
{{- end }}
{{- if .Values.keeper.enabled }}
---
{{ include "whosit.networkPolicy" (list $ "keeper") }}
  policyTypes: [Ingress]
{{- end }}
{{- end }}

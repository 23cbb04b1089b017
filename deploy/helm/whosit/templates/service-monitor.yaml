{{- if .Values.serviceMonitor.enabled }}
{{- $it := list $ "publisher" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "whosit.metadata" $it | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "whosit.selector" $it | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      interval: {{ .Values.serviceMonitor.interval }}
      tlsConfig:
        serverName: {{ include "whosit.host" $it }}
        ca:
          secret: {name: {{ include "whosit.tlsSecret" $it | quote }}, key: ca.crt}
{{- end }}

apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "whosit.metadata" (list $ "publisher") | nindent 2 }}
data:
  whosit.toml: |
    include = {{ printf "/etc/sssd/%s" .Values.config.key | trimSuffix "/" | toJson }}

    [publish]
    key_file = "/run/whosit/keys/key"
    trusted_keys = ["/run/whosit/keys/key.pub"]

    [serve]
    listen = "{{ .Values.listenAddress }}:9470"
    token_file = "/run/whosit/keys/token"
    cert_file = "/run/whosit/tls/tls.crt"
    key_file = "/run/whosit/tls/tls.key"
    {{- range $key, $seconds := .Values.publisher.serve }}
    {{ snakecase $key }} = {{ toJson $seconds }}
    {{- end }}
    {{- if .Values.store.url }}

    [store]
    {{- range $key, $value := pick .Values.store "url" "endpoint" "region" "credentials" "allowCleartext" }}
    {{- if $value }}
    {{ snakecase $key }} = {{ toJson $value }}
    {{- end }}
    {{- end }}
    {{- if .Values.store.secretName }}
    credentials_file = "/run/whosit/store/credentials"
    {{- end }}
    {{- with .Values.store.caFile }}
    tls.ca_file = {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- with .Values.config.extra }}
    {{ . | nindent 4 }}
    {{- end }}

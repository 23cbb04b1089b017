{{- define "whosit.followerConfig" -}}
[store]
url = "https://{{ include "whosit.host" (list $ "publisher") }}:9470"
token_file = "token"
tls.ca_file = "ca.crt"

[follow]
trusted_keys = ["key.pub"]
{{ end -}}

{{/* What `whosit kube keep` is to do, as JSON. The keeper's rights are made from the same. */}}
{{- define "whosit.plan" -}}
{{- $name := include "whosit.name" $ -}}
{{- $plan := dict "namespace" .Release.Namespace "authority" (printf "%s-ca" $name) -}}
{{- $_ := set $plan "keys" (dict "secret" (include "whosit.keysSecret" $) "make" (not .Values.keys.existingSecret)) -}}
{{- $_ := set $plan "followers" (dict
      "secret" (printf "%s-follower" $name)
      "namespaces" (include "whosit.namespaces" $ | fromJsonArray)
      "config" (include "whosit.followerConfig" $)) -}}
{{- $servers := list "publisher" -}}
{{- with .Values.webhook -}}
  {{- if and .enabled (not .caBundle) (or .existingTlsSecret (not $.Values.certManager.enabled)) -}}
    {{- $servers = append $servers "webhook" -}}
    {{- $_ := set $plan "webhook_configuration" (include "whosit.clusterName" $) -}}
  {{- end -}}
{{- end -}}
{{- range $servers -}}
  {{- $_ := set $plan . (dict
        "secret" (include "whosit.tlsSecret" (list $ .))
        "host" (include "whosit.host" (list $ .))
        "make" (not (or $.Values.certManager.enabled (get $.Values .).existingTlsSecret))) -}}
{{- end -}}
{{- toJson $plan -}}
{{- end -}}

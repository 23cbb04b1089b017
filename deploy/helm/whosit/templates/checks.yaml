{{- /* Values that do not go together. The schema could refuse them too, but not say why. */ -}}
{{- with .Values }}
{{- if and (gt (int .publisher.replicas) 1) (not .store.url) }}
{{- fail "publisher.replicas: publishers cannot share a volume; set store.url to a bucket" }}
{{- end }}
{{- if and (not .store.url) (or .store.endpoint .store.region .store.secretName .store.caFile) }}
{{- fail "store: its other values need store.url" }}
{{- end }}
{{- if and .store.url .publisher.persistence.existingClaim }}
{{- fail "publisher.persistence.existingClaim: with store.url the state is in the bucket; remove one of them" }}
{{- end }}
{{- if and .webhook.caBundle (not .webhook.existingTlsSecret) }}
{{- fail "webhook.caBundle: it is the CA of a certificate of your own; name that in webhook.existingTlsSecret" }}
{{- end }}
{{- if not .keeper.enabled }}
{{- if not .keys.existingSecret }}
{{- fail "keeper.enabled: nothing would make the keys; set keys.existingSecret" }}
{{- end }}
{{- if not (or .certManager.enabled .publisher.existingTlsSecret) }}
{{- fail "keeper.enabled: nothing would make the publisher's certificate; set certManager.enabled or publisher.existingTlsSecret" }}
{{- end }}
{{- if and .webhook.enabled (not .webhook.caBundle) (or .webhook.existingTlsSecret (not .certManager.enabled)) }}
{{- fail "keeper.enabled: nothing would set the webhook's CA; use cert-manager's certificate, or set webhook.existingTlsSecret and webhook.caBundle" }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.certManager.enabled }}
{{- $name := include "whosit.name" $ }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "whosit.metadata" (list $ "self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "whosit.metadata" (list $ "issuer") | nindent 2 }}
spec:
  isCA: true
  commonName: whosit
  secretName: {{ $name }}-issuer
  duration: 87600h0m0s
  {{- /* With the same key, what the old certificate signed verifies under the new one. */}}
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "whosit.metadata" (list $ "issuer") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-issuer}
{{- end }}
{{- range ternary (list "publisher" "webhook") (list "publisher") .Values.webhook.enabled }}
{{- if not (get $.Values .).existingTlsSecret }}
{{- $it := list $ . }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "whosit.metadata" $it | nindent 2 }}
spec:
  secretName: {{ include "whosit.tlsSecret" $it }}
  dnsNames: [{{ include "whosit.host" $it }}]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ $.Values.certManager.issuerRef | default (dict "name" (printf "%s-issuer" $name)) | toJson }}
{{- end }}
{{- end }}
{{- end }}

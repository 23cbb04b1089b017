{{- define "whosit.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
reinvocationPolicy: IfNeeded
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "whosit.name" $ }}-webhook
    namespace: {{ .Release.Namespace | quote }}
    path: /inject
    port: 443
  {{- /* Otherwise it is left out, so that neither Helm nor Argo CD undoes what is set in the cluster. */}}
  {{- with .Values.webhook.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
namespaceSelector:
  matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: In, values: {{ include "whosit.namespaces" $ }}}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $programs := dict "controller" "slurmctld" "restapi" "slurmrestd" "accounting" "slurmdbd" "login" "login" "worker" "slurmd" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "whosit.clusterName" $ }}
  labels:
    {{- include "whosit.labels" (list $ "webhook") | nindent 4 }}
  {{- if and .Values.certManager.enabled (not .Values.webhook.existingTlsSecret) }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "whosit.name" $ }}-webhook
  {{- end }}
webhooks:
  - name: labelled.inject.whosit
    {{- include "whosit.webhook" $ | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: whosit/inject, operator: Exists}
        - {key: whosit/inject, operator: NotIn, values: ["false"]}
        - {key: app.kubernetes.io/name, operator: NotIn, values: [whosit]}
  {{- with .Values.webhook.components }}
  - name: slinky.inject.whosit
    {{- include "whosit.webhook" $ | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: whosit/inject, operator: DoesNotExist}
        - {key: app.kubernetes.io/component, operator: In, values: {{ toJson . }}}
        - key: app.kubernetes.io/name
          operator: In
          values:
            {{- range . }}
            - {{ get $programs . }}
            {{- end }}
  {{- end }}
{{- end }}

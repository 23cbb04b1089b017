{{- define "whosit.binding" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "whosit.name" $ }}-keeper
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- if .Values.keeper.enabled }}
{{- $plan := include "whosit.plan" $ | fromJson }}
{{- $labels := include "whosit.labels" (list $ "keeper") }}
{{- $name := printf "%s-keeper" (include "whosit.name" $) }}
{{- $made := list }}
{{- $given := list }}
{{- range compact (list $plan.keys $plan.publisher $plan.webhook) }}
  {{- if .make }}
    {{- $made = concat $made (list .secret) (ternary (list $plan.authority) list (hasKey . "host")) }}
  {{- else }}
    {{- $given = append $given .secret }}
  {{- end }}
{{- end }}
{{- if has .Values.config.secretName (concat $made $given (list $plan.followers.secret)) }}
{{- fail "config.secretName: the keeper reads that Secret too; keep the directory's credentials in one of their own" }}
{{- end }}

{{- range $namespace := append $plan.followers.namespaces .Release.Namespace | uniq }}
{{- $isOwn := eq $namespace $.Release.Namespace }}
{{- $written := ternary $made list $isOwn }}
{{- if has $namespace $plan.followers.namespaces }}
{{- $written = append $written $plan.followers.secret }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- /* It creates by server-side apply, the one way to create that can be limited to a name. */}}
  {{- with $written }}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch], resourceNames: {{ uniq . | toJson }}}
  {{- end }}
  {{- if and $isOwn $given }}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ uniq $given | toJson }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "whosit.binding" $ }}
{{- end }}

{{- with $plan.webhook_configuration }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ . }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [get, patch]
    resourceNames: [{{ . }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
{{ include "whosit.binding" $ }}
{{- end }}
{{- end }}

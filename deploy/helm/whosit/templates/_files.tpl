{{/*
The publisher's mounts for its config and for config.files, as JSON: {PATH: {sources, file}}.

The kubelet updates a mounted folder and never a mounted file, so each file's folder is mounted.
That cannot be done to /etc. The image has links from there to /etc/sssd for Kerberos's two files,
and any other is mounted by itself.
*/}}
{{- define "whosit.files" -}}
{{- $links := dict "/etc/krb5.conf" "/etc/sssd/krb5.conf" "/etc/krb5.keytab" "/etc/sssd/krb5.keytab" -}}
{{- $mounts := dict "/etc/sssd" (dict "sources" (list (dict "secret" (dict "name" .Values.config.secretName)))) -}}
{{- $folders := list "/etc/sssd" -}}
{{- range .Values.config.files -}}
  {{- $folders = append $folders (dir .path) -}}
{{- end -}}
{{- $folders = without $folders "/" "/etc" | sortAlpha | reverse -}}
{{- range .Values.config.files -}}
  {{- $path := get $links .path | default .path -}}
  {{- /* The outermost folder, because nothing can be mounted inside a read-only one. */ -}}
  {{- $at := $path -}}
  {{- range $folders -}}
    {{- if hasPrefix (printf "%s/" .) $path }}{{ $at = . }}{{ end -}}
  {{- end -}}
  {{- $file := ternary (base $path) "" (eq $at $path) -}}
  {{- $item := dict "key" .key "path" ($file | default (trimPrefix (printf "%s/" $at) $path)) -}}
  {{- $kind := ternary "secret" "configMap" (hasKey . "secretName") -}}
  {{- $source := dict $kind (dict "name" (.secretName | default .configMapName) "items" (list $item)) -}}
  {{- $_ := set $mounts $at (dict "file" $file "sources" (append (dig $at "sources" list $mounts) $source)) -}}
{{- end -}}
{{- toJson $mounts -}}
{{- end -}}

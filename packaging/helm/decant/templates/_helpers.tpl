{{/* A StatefulSet adds 11 characters to its name in a label, which may have 63. */}}
{{- define "decant.name" -}}
{{- ternary .Release.Name (printf "%s-decant" .Release.Name) (contains "decant" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "decant.selector" -}}
app.kubernetes.io/name: decant
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "decant.labels" -}}
{{ include "decant.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "decant.scheme" -}}
{{- if .Values.settings.tls }}https{{ else }}http{{ end -}}
{{- end -}}

{{/* The namespaces in which a restarter acts as the pod's service account, with spaces between them. */}}
{{- define "decant.restartedNamespaces" -}}
{{- $namespaces := list -}}
{{- range $name, $restarter := .Values.settings.restarters -}}
  {{- if and (hasKey $restarter "kubernetes") (not (dig "token_file" "" $restarter.kubernetes)) -}}
    {{- $missing := printf "Set settings.restarters.%s.kubernetes.namespace to that of Pinot's pods." $name -}}
    {{- $namespaces = append $namespaces (required $missing $restarter.kubernetes.namespace) -}}
  {{- end -}}
{{- end -}}
{{- $namespaces | uniq | join " " -}}
{{- end -}}

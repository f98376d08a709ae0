{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "decant.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
{{- /* The file is a link to packaging/alerts.yml. Where links are checked out as text, it has no groups. */}}
spec:
  groups: {{- required "alerts.yml must be packaging/alerts.yml." (.Files.Get "alerts.yml" | fromYaml).groups | toYaml | nindent 4 }}
{{- end }}

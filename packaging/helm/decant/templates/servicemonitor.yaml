{{- if .Values.serviceMonitor.enabled }}
{{- $_ := required "Name a Secret with the scraper's token in serviceMonitor.token.name." .Values.serviceMonitor.token.name }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "decant.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # This makes the job "decant" whatever the release is called, as the alert rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "decant.selector" . | nindent 6 }}
  endpoints:
    - port: console
      path: /metrics
      scheme: {{ include "decant.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: {{ toJson .Values.serviceMonitor.token }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}

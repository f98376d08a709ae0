apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decant.labels" . | nindent 4 }}
data:
  decant.toml: | {{- include "decant.settings" . | nindent 4 }}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decant.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false

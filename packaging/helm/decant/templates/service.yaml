apiVersion: v1
kind: Service
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decant.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "decant.selector" . | nindent 4 }}
  ports:
    - name: console
      port: {{ .Values.service.port }}
      targetPort: console
      appProtocol: {{ include "decant.scheme" . }}

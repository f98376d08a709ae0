{{- if .Values.ingress.enabled }}
{{- $url := required "The ingress needs settings.public_url." .Values.settings.public_url | urlParse }}
{{- $host := required "settings.public_url must begin with https:// or http://." $url.hostname }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decant.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.ingress.annotations | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: {{ $url.path | trimSuffix "/" | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "decant.name" . }}
                port: {name: console}
{{- end }}

{{- /* Releases of one name in two namespaces may restart the same Pinot. */ -}}
{{- $name := printf "%s:%s" .Release.Namespace (include "decant.name" .) -}}
{{- range include "decant.restartedNamespaces" . | splitList " " | compact }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: {{ quote . }}
  labels: {{- include "decant.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  # Unlike a deletion, an eviction is subject to disruption budgets.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: {{ quote . }}
  labels: {{- include "decant.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "decant.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}

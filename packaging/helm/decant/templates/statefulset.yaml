{{- $scheme := include "decant.scheme" . | upper -}}
# Unlike a Deployment, it starts no pod until the last one is gone, so two never share the data directory.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "decant.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "decant.labels" . | nindent 4 }}
spec:
  replicas: 1
  # With the default policy, a pod that bad settings keep from starting would block the upgrade that corrects them.
  podManagementPolicy: Parallel
  serviceName: {{ include "decant.name" . }}
  selector:
    matchLabels: {{- include "decant.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "decant.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # Decant reads its settings only as it starts.
        checksum/settings: {{ include "decant.settings" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "decant.name" . }}
      automountServiceAccountToken: {{ include "decant.restartedNamespaces" . | empty | not }}
      enableServiceLinks: false
      # Requests get 10 seconds to end, and then jobs get 20.
      terminationGracePeriodSeconds: 40
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "affinity" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: decant
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve]
          env:
            # A variable, so that `decant data` finds the settings under kubectl exec too.
            - {name: DECANT_CONFIG, value: /etc/decant/decant.toml}
            {{- range $name, $value := .Values.env }}
            {{- if regexMatch "(?i)(PASSWORD|SECRET|TOKEN|SECRET_KEY|ACCESS_KEY)$" $name }}
              {{- fail (printf "env.%s would be in the StatefulSet. Refer to a Secret with secretEnv.%s." $name $name) }}
            {{- end }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- range $name, $reference := .Values.secretEnv }}
            - name: {{ quote $name }}
              valueFrom: {secretKeyRef: {{ toJson $reference }}}
            {{- end }}
            {{- if .Values.serviceMonitor.enabled }}
            - name: DECANT_SCRAPERS__PROMETHEUS__TOKEN
              valueFrom: {secretKeyRef: {{ toJson .Values.serviceMonitor.token }}}
            {{- end }}
          ports:
            - {name: console, containerPort: 7878}
          # After an upgrade, Decant migrates its database before it answers.
          startupProbe:
            httpGet: {path: /healthz, port: console, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: console, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: console, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/decant}
            - {name: settings, mountPath: /etc/decant, readOnly: true}
            # For SQLite's temporary files.
            - {name: temporary, mountPath: /tmp}
            {{- range $index, $name := .Values.secretFiles }}
            - {name: secret-{{ $index }}, mountPath: /etc/decant-secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ include "decant.name" . }}}
        - name: temporary
          emptyDir: {}
        {{- range $index, $name := .Values.secretFiles }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
  {{- if .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote .Values.persistence.existingClaim }}}
  {{- else }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
  {{- end }}

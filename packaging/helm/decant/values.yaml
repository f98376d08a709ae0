image:
  # No image is published. Build packaging/Dockerfile, and push it to your registry.
  repository: decant
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Decant's settings file, as docs/deployment.md describes it. The chart sets `listen` and `data`.
# It becomes a ConfigMap, so secrets go in `secretEnv` or `secretFiles`.
settings: {}
#  public_url: https://decant.example.com
#  clusters:
#    production:
#      controllers: [http://pinot-controller.pinot:9000]
#  restarters:
#    pods:
#      kubernetes: {namespace: pinot}   # also grants the right to evict pods there

# Variables whose values are in existing Secrets.
secretEnv: {}
#  DECANT_SECRET_KEY: {name: decant-secrets, key: secret-key}
#  DECANT_WEBHOOKS__CHAT__URL: {name: decant-secrets, key: chat-url}

# Names of existing Secrets. Each of their keys becomes the file /etc/decant-secrets/NAME/KEY.
secretFiles: []

# Other variables.
env: {}
#  DECANT_LOG: decant=debug

persistence:
  # Rebuilds keep their backups here too.
  size: 10Gi
  # By default the cluster's own.
  storageClass: ""
  # A claim to use in place of a new one.
  existingClaim: ""

serviceAccount:
  # Such as those by which a cloud grants access to a deep store.
  annotations: {}

service:
  type: ClusterIP
  port: 7878
  annotations: {}

# Its host and its path are those of settings.public_url.
ingress:
  enabled: false
  className: ""
  annotations: {}
  tlsSecret: ""

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  # An existing Secret with a token of 16 or more characters, which both Decant and Prometheus are given.
  token: {name: "", key: token}
  interval: 30s
  labels: {}
  # How Prometheus checks the certificate, if settings.tls is set.
  tlsConfig: {}

prometheusRule:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # Otherwise each start would open the key and the database to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations: []

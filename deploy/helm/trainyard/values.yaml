# Required: an image of Trainyard that the cluster can pull.
image: ""
imagePullSecrets: []

# false installs only the service account and its rights, for a server outside the cluster.
server: true
# More than one needs a database.
replicas: 1

database:
  # A Secret whose key "url" is a postgres:// URL. Without one, SQLite on a volume.
  existingSecret: ""
persistence:
  size: 20Gi
  # null is the cluster's default.
  storageClass: null

# A Secret with TRAINYARD_SECRET_KEY, TRAINYARD_ADMIN_PASSWORD and any other secret
# variable. Without one, the chart makes both once. Tools that only render templates need one.
existingSecret: ""
# Settings of trainyard serve, as in its config file: {external_url: https://…, log_format: json}.
settings: {}

# What the server may create. A pool's settings must stay inside this.
jobs:
  namespacePrefix: trainyard
  # Folders of the nodes that jobs' pods may mount, with all below them.
  hostPaths: []
  hostNetwork: false

service:
  type: ClusterIP
  port: 8080
ingress:
  # Without a host there is no Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

resources:
  requests: {cpu: 100m, memory: 256Mi}
nodeSelector: {}
tolerations: []
# For example the pool's output storage, or runners for other processors.
volumes: []
volumeMounts: []

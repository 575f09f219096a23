image:
  repository: ""  # required: none is published, so build the Dockerfile and push it
  tag: ""  # unset, the chart's appVersion
  pullSecrets: []

# Both are required. Write ${NAME} for a secret.
sources: []
to: []
# The rest of stallwatch.toml, as text.
settings: ""

# Environment variables, kept in a Secret. STALLWATCH_TOKEN is made up unless it is among them.
secrets: {}
# Instead, the name of your own Secret of variables, which must hold STALLWATCH_TOKEN.
existingSecret: ""
# A Secret with tls.crt, tls.key and ca.crt, for *.SERVICE.NAMESPACE.svc. Unset, plain HTTP.
tlsSecret: ""

# A volume for each copy.
storage:
  size: 5Gi
  className: ""

resources:
  requests:
    cpu: 100m
    memory: 512Mi

serviceAccountAnnotations: {}  # such as an AWS role
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# These need the Prometheus operator.
monitoring:
  serviceMonitor: false
  rules: false  # those in alerts.yml
  labels: {}  # by which your Prometheus selects them

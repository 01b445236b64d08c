# The server's configuration. docs/kubernetes.md and docs/operators.md list the settings.
access:
  listen: 0.0.0.0:8470
  # Every route but /healthz needs a token. End TLS at your ingress, or set access.tls and make the probes HTTPS.
  allow_plaintext: true

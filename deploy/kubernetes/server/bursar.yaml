# The server's configuration. docs/kubernetes.md and docs/operators.md list the settings.

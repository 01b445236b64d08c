apiVersion: v1
kind: Namespace
metadata:
  name: bursar
  labels: {pod-security.kubernetes.io/enforce: restricted}

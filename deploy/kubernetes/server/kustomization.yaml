# The server, with the right to read and no more. The other folders build on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- account.yaml
- deployment.yaml
configMapGenerator:
- name: bursar-configuration  # Not plain `bursar`: kustomize would rewrite that name in the RBAC rules too.
  namespace: bursar
  files: [bursar.yaml]
images:
- name: bursar
  newName: localhost/bursar  # Where you pushed the image built from the Dockerfile.
  newTag: 0.1.0

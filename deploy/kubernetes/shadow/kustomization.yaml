# kubectl apply -k deploy/kubernetes/shadow
# A server that only watches: read-only rights, and no admission policy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../server]
patches:
- target: {kind: Deployment, name: bursar}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shadow}

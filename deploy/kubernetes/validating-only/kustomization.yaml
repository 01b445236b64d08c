# kubectl apply -k deploy/kubernetes/validating-only
# Everything but the mutations. Nobody can go around bursar, and people write four fields themselves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../server
- rights.yaml
- priority.yaml
- guards.yaml

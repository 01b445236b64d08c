# kubectl apply -k deploy/kubernetes
# It needs MutatingAdmissionPolicy. For a cluster without it see validating-only/, and to only watch, shadow/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- validating-only
- mutations.yaml

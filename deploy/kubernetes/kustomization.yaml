# kubectl apply -k deploy/kubernetes
# To only watch, see shadow/. The chart in deploy/helm has more choices.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- server
- control.yaml

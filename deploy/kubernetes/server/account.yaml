apiVersion: v1
kind: Namespace
metadata:
  name: bursar
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: bursar, namespace: bursar}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bursar-read}
rules:
- {apiGroups: [""], resources: [namespaces, nodes, pods], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bursar-read}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bursar-read}
subjects: [{kind: ServiceAccount, name: bursar, namespace: bursar}]

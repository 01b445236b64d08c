{{- if not (or .Values.shadow (include "bursar.policyVersion" .)) }}
# This writes what the guard insists on, so that people need not. bursar fills in its certificate.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: bursar}
webhooks:
- name: queue.bursar.internal
  admissionReviewVersions: [v1]
  clientConfig:
    service: {name: bursar, namespace: {{ .Release.Namespace }}, port: 8471}
    url: null  # A server outside the cluster sets this in place of the Service.
  sideEffects: None
  failurePolicy: Ignore  # While bursar is down, the guard refuses what needed it.
  timeoutSeconds: 5
  reinvocationPolicy: IfNeeded
  namespaceSelector: {matchLabels: {bursar/managed: "true"}}
  rules:
  {{- include "bursar.rules" . | trim | nindent 2 }}
  matchConditions:
  {{- include "bursar.mutationConditions" . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: bursar-webhook-confined}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [admissionregistration.k8s.io], apiVersions: ["*"], resources: [mutatingwebhookconfigurations], operations: [UPDATE]}
  matchConditions:
  - name: by-bursar
    expression: request.userInfo.username == {{ include "bursar.user" . }}
  validations:
  - expression: >-
      size(object.webhooks) == 1 &&
      ['rules', 'namespaceSelector', 'objectSelector', 'matchConditions', 'failurePolicy'].all(part,
      dyn(object.webhooks[0])[?part] == dyn(oldObject.webhooks[0])[?part])
    message: bursar may say where its webhook is, and not what is sent to it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: bursar-webhook-confined}
spec: {policyName: bursar-webhook-confined, validationActions: [Deny]}
{{- end }}

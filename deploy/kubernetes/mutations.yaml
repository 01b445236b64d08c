# These write what validating-only/guards.yaml insists on, so that people need not.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: bursar-gate}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
  - name: wants-gpus
    expression: >-
      (object.spec.containers + object.spec.?initContainers.orValue([]))
      .exists(c, c.?resources.?limits[?'nvidia.com/gpu'].orValue('0') != '0')
  - name: not-bound  # The guard refuses those, in better words than a gate beside nodeName would get.
    expression: "!has(object.spec.nodeName)"
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{
          metadata: Object.metadata{annotations: {'bursar/submitted-by': request.userInfo.username}},
          spec: Object.spec{
            schedulingGates: [Object.spec.schedulingGates{name: 'bursar/admission'}],
            priorityClassName: 'bursar', priority: 1000000000, preemptionPolicy: 'Never'}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: bursar-gate}
spec:
  policyName: bursar-gate
  matchResources: {namespaceSelector: {matchLabels: {bursar/managed: "true"}}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: bursar-hold}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}]
  matchConditions:
  - name: wants-gpus
    expression: >-
      (object.spec.template.spec.containers + object.spec.template.spec.?initContainers.orValue([]))
      .exists(c, c.?resources.?limits[?'nvidia.com/gpu'].orValue('0') != '0')
  - name: not-by-bursar  # It records the person that it submits for.
    expression: request.userInfo.username != 'system:serviceaccount:bursar:bursar'
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >-
        Object{
          metadata: Object.metadata{annotations: {'bursar/submitted-by': request.userInfo.username}},
          spec: Object.spec{suspend: true}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: bursar-hold}
spec:
  policyName: bursar-hold
  matchResources: {namespaceSelector: {matchLabels: {bursar/managed: "true"}}}

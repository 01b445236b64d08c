# What holds in a namespace labelled bursar/managed=true, for everyone but bursar, administrators included.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: bursar-guard}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: ["", batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, jobs]}
  matchConditions:
  - name: not-by-bursar
    expression: request.userInfo.username != 'system:serviceaccount:bursar:bursar'
  variables:
  - {name: created, expression: "request.operation == 'CREATE'"}
  - {name: isPod, expression: "request.resource.resource == 'pods'"}
  - {name: spec, expression: "dyn(object.spec)"}
  - {name: oldSpec, expression: "variables.created ? dyn({}) : dyn(oldObject.spec)"}
  - {name: pod, expression: "variables.isPod ? variables.spec : variables.spec.template.spec"}
  - name: limits
    expression: >-
      (variables.pod.containers + variables.pod.?initContainers.orValue([])).map(c, c.?resources.?limits.orValue({}))
  - name: wantsGpus
    expression: variables.limits.exists(l, l[?'nvidia.com/gpu'].orValue('0') != '0')
  - name: gated
    expression: variables.spec.?schedulingGates.orValue([]).exists(g, g.name == 'bursar/admission')
  - name: wasGated
    expression: variables.oldSpec.?schedulingGates.orValue([]).exists(g, g.name == 'bursar/admission')
  - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
  - {name: oldNotes, expression: "variables.created ? {} : oldObject.metadata.?annotations.orValue({})"}
  - name: changed
    expression: >-
      (variables.notes.filter(k, k.startsWith('bursar/')) + variables.oldNotes.filter(k, k.startsWith('bursar/')))
      .filter(k, variables.notes[?k] != variables.oldNotes[?k])
  - name: owningJobs
    expression: object.metadata.?ownerReferences.orValue([]).filter(o, o.kind == 'Job').map(o, o.uid)
  validations:
  # No GPU is reached around the queue.
  - expression: "!(variables.created && variables.wantsGpus) || !has(variables.pod.nodeName)"
    message: "bursar places GPU pods: replace nodeName with a nodeSelector on kubernetes.io/hostname"
  - expression: "!(variables.created && variables.isPod && variables.wantsGpus) || variables.gated"
    message: "a GPU pod waits for bursar: add `schedulingGates: [{name: bursar/admission}]` to its spec"
  - expression: "!variables.wasGated || variables.gated"
    message: only bursar removes the gate bursar/admission; `kubectl describe` says what the pod waits for
  - expression: "!(variables.created && !variables.isPod && variables.wantsGpus) || variables.spec.?suspend.orValue(false)"
    message: "a GPU Job waits for bursar: add `suspend: true` to its spec"
  - expression: >-
      variables.created || variables.isPod || !variables.wantsGpus ||
      variables.spec.?suspend.orValue(false) || !variables.oldSpec.?suspend.orValue(false)
    message: only bursar resumes a GPU Job; `kubectl describe` says what it waits for
  - expression: >-
      !variables.created || (size(variables.pod.?resourceClaims.orValue([])) == 0 && !variables.limits.exists(l,
      l.exists(k, k.startsWith('nvidia.com/mig-') || k.startsWith('nvidia.com/gpu.') ||
                  k.startsWith('deviceclass.resource.kubernetes.io/'))))
    message: "bursar cannot count resource claims, MIG slices or shared GPUs: ask for nvidia.com/gpu"
  - expression: >-
      !(variables.isPod && variables.wantsGpus) || variables.owningJobs.all(uid, variables.created
      ? request.userInfo.username in ['system:serviceaccount:kube-system:job-controller', 'system:kube-controller-manager']
      : oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.uid == uid))
    message: "only the Job controller gives a Job its GPU pods: remove the pod's ownerReferences"

  # kube-scheduler preempts none of bursar's pods.
  - expression: >-
      !(variables.created && variables.isPod && variables.wantsGpus) ||
      variables.spec.?priorityClassName.orValue('') == 'bursar'
    message: "bursar alone preempts GPU pods: add `priorityClassName: bursar` to the pod's spec"
  - expression: "!(variables.created && variables.isPod) || variables.spec.?priority.orValue(0) <= 1000000000"
    message: a system priority class could preempt protected runs; use another class, or another namespace

  # The record is true.
  - expression: >-
      !(variables.created && variables.wantsGpus) ||
      variables.notes[?'bursar/submitted-by'].orValue('') == request.userInfo.username ||
      (variables.isPod && size(variables.owningJobs) > 0)
    messageExpression: "'say who you are with the annotation bursar/submitted-by: ' + request.userInfo.username"
  - expression: "variables.created || !('bursar/submitted-by' in variables.changed)"
    message: bursar/submitted-by cannot be changed
  - expression: >-
      !variables.changed.exists(k, k in ['bursar/id', 'bursar/run', 'bursar/last-run', 'bursar/workload',
                                         'bursar/run-number', 'bursar/protected-until', 'bursar/first-node'])
    messageExpression: "'only bursar writes its own annotations; you changed: ' + variables.changed.join(', ')"
  - expression: "!('bursar/run' in variables.oldNotes) || size(variables.changed) == 0"
    message: bursar's annotations cannot be changed while it runs
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: bursar-guard}
spec:
  policyName: bursar-guard
  validationActions: [Deny]
  matchResources: {namespaceSelector: {matchLabels: {bursar/managed: "true"}}}

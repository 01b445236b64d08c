{{/* The CEL variables that the guard and the mutating policy share. */}}
{{- define "bursar.variables" -}}
- {name: created, expression: "request.operation == 'CREATE'"}
- {name: isPod, expression: "request.kind.kind == 'Pod'"}
- {name: spec, expression: "dyn(object.spec)"}
- {name: oldSpec, expression: "variables.created ? dyn({}) : dyn(oldObject.spec)"}
- {name: notes, expression: "object.metadata.?annotations.orValue({})"}
- {name: oldNotes, expression: "variables.created ? {} : oldObject.metadata.?annotations.orValue({})"}
- name: own
  expression: |-
    {{- include "bursar.ownAnnotations" . | nindent 4 }}
- name: pods
  expression: |-
    {{- include "bursar.podSpecs" (list . "object") | nindent 4 }}
- name: namesGpus
  expression: |-
    variables.pods.exists(p,
    {{- include "bursar.namesGpus" . | nindent 4 }})
- name: asksAnew
  expression: |-
    variables.created || !
    {{- include "bursar.mayWantGpus" (list . "oldObject") | nindent 4 }}
- name: isTop
  expression: |-
    {{- include "bursar.isTop" . | nindent 4 }}
- name: suspended
  expression: {{ include "bursar.suspended" "object" }}
- name: wasSuspended
  expression: "!variables.created && {{ include "bursar.suspended" "oldObject" }}"
- name: stopsByItsManifest
  expression: >-
    variables.isTop && variables.suspended && !variables.wasSuspended &&
    'bursar/run' in variables.oldNotes && 'bursar/created-suspended' in variables.oldNotes
- name: gated
  expression: variables.spec.?schedulingGates.orValue([]).exists(g, g.name == 'bursar/admission')
- name: wasGated
  expression: variables.oldSpec.?schedulingGates.orValue([]).exists(g, g.name == 'bursar/admission')
{{- end }}

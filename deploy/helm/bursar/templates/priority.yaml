{{- if not .Values.shadow }}
# Every GPU pod of a managed namespace has this class. No class that a user can define is higher, so kube-scheduler
# preempts none of them; and they preempt nothing themselves.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: bursar}
value: 1000000000
preemptionPolicy: Never
description: GPU pods that bursar orders and preempts by budget.
{{- end }}

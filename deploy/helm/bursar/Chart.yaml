apiVersion: v2
name: bursar
description: A GPU scheduler that divides a cluster's time by budget.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"

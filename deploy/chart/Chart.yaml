apiVersion: v2
name: rollkeeper
description: Durable, health-checked rollouts for Kubernetes, on Temporal
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.27.0-0'

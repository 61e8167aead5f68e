apiVersion: v2
name: podmend
description: Stateless functions that finish what the Spark and agent-sandbox operators leave undone
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.26.0-0"

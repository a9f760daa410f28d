apiVersion: v2
name: toolyard
description: The Toolyard tool server and its gateway
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"

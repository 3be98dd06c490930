apiVersion: v1
kind: Namespace
metadata:
  name: walkability
  labels: {pod-security.kubernetes.io/enforce: restricted}

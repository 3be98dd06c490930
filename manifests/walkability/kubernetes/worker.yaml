# It names no count, so applying it again does not undo the policy's.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  labels: {app: walkability-worker}
spec:
  selector:
    matchLabels: {app: walkability-worker}
  template:
    metadata:
      labels: {app: walkability-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: walkability
          args: [worker, "--broker=nats://walkability:4222", --threads=1]
          env:
            - name: WALKABILITY_BROKER_TOKEN
              valueFrom: {secretKeyRef: {name: walkability, key: broker-token}}
          resources:
            # The request decides how many workers share a VM. Each can use a whole core.
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# One worker for each 50 unfinished chunks of 32 points, and one always warm.
apiVersion: elasticd.io/v1alpha1
kind: ElasticPolicy
metadata:
  name: worker
  labels: {app: walkability-worker}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  replicas:
    min: 1
    max: 20
    queries:
      # With serve away there is no sample, and the count holds.
      - {name: backlog, query: max(walkability_backlog_chunks), perReplica: 50}
    behavior:
      # Workers start in seconds. Their VMs stay for the pool's shrink.after.
      scaleDown: {stabilizationWindowSeconds: 30}

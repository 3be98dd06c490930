# Requests, results and the queue.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: queue}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 10Gi}}
---
# The city's files, which you put there.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: city}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}

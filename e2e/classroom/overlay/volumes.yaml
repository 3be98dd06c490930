# The lab has no Cinder, so the claims get folders that all servers share.
apiVersion: v1
kind: PersistentVolume
metadata: {name: walkability-queue}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  claimRef: {namespace: walkability, name: queue}
  hostPath: {path: /srv/shared/queue}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: walkability-city}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: walkability, name: city}
  hostPath: {path: /srv/shared/city}

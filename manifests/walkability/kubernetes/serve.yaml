# The page, the API and the broker.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
  labels: {app: walkability-serve}
spec:
  replicas: 1
  # Two brokers must not open one queue.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: walkability-serve}
  template:
    metadata:
      labels: {app: walkability-serve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: walkability
          args:
            - serve
            - --roads=/city/roads.geojson
            - --population=/city/population.geojson
            - --population-field=population
            - --land-use=/city/landuse.geojson
            - --land-use-field=category
            - --data=/data
            - --listen=0.0.0.0:8080
            - --broker-listen=0.0.0.0:4222
            - --workers=0
          env:
            - name: WALKABILITY_TOKEN
              valueFrom: {secretKeyRef: {name: walkability, key: token}}
            - name: WALKABILITY_BROKER_TOKEN
              valueFrom: {secretKeyRef: {name: walkability, key: broker-token}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: broker, containerPort: 4222}
          # A busy server stays in the Service: there is no other, and the workers reach the broker through it.
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: queue, mountPath: /data}
            - {name: city, mountPath: /city, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: queue, persistentVolumeClaim: {claimName: queue}}
        - {name: city, persistentVolumeClaim: {claimName: city}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: walkability}
spec:
  selector: {app: walkability-serve}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: broker, port: 4222, targetPort: broker}

# Fuses a sample scene on the ReadWriteMany claim `data`. With your own images there, leave out `before`.
apiVersion: elasticd.io/v1alpha1
kind: ElasticJob
metadata: {name: fusion}
spec:
  rerunStragglers: true
  before: {args: [sample, fusion, --size, 1500x1500]}
  after: {args: [merge, fusion/fused.tif]}
  template:
    spec:
      containers:
        - name: pestarfm
          image: localhost/pestarfm:dev
          workingDir: /data
          args:
            - fuse
            - --shard=$(ELASTICD_SHARD)
            - --fine1=fusion/fine1.tif
            - --coarse1=fusion/coarse1.tif
            - --fine2=fusion/fine2.tif
            - --coarse2=fusion/coarse2.tif
            - --coarse=fusion/coarse.tif
            - --out=fusion/fused.tif
            - --threads=1
          resources: {requests: {cpu: 500m, memory: 256Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]

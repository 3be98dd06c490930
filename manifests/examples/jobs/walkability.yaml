# Scores a sample town on the ReadWriteMany claim `data`. With your own layers there, leave out `before`.
apiVersion: elasticd.io/v1alpha1
kind: ElasticJob
metadata: {name: walkability}
spec:
  rerunStragglers: true
  before: {args: [sample, town, --points, "30000"]}
  after: {args: [merge, town/scores.csv]}
  template:
    spec:
      containers:
        - name: walkability
          image: localhost/walkability:dev
          workingDir: /data
          args:
            - score
            - --shard=$(ELASTICD_SHARD)
            - --roads=town/roads.geojson
            - --points=town/points.csv
            - --population=town/population.geojson
            - --population-field=population
            - --land-use=town/landuse.geojson
            - --land-use-field=category
            - --out=town/scores.csv
            - --threads=1
          resources: {requests: {cpu: 500m, memory: 256Mi}}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]

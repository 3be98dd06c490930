# A Docker Swarm stack. See docs/walkability-deploy.md.
version: "3.8"

x-hardened: &hardened
  image: ${WALKABILITY_IMAGE:?name the image}
  read_only: true
  cap_drop: [ALL]

services:
  serve:
    <<: *hardened
    command:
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
      - --token-file=/run/secrets/walkability-token
      - --broker-token-file=/run/secrets/walkability-broker-token
    secrets: [walkability-token, walkability-broker-token]
    volumes:
      - {type: volume, source: queue, target: /data}
      - {type: bind, source: "${WALKABILITY_CITY:?name the folder of the city's files}", target: /city, read_only: true}
      - {type: tmpfs, target: /tmp}
    # There is one task, so neither its port nor its name needs a load balancer.
    ports:
      - {target: 8080, published: 8080, mode: host}
    deploy:
      endpoint_mode: dnsrr
      # The queue and the city are on that node's disk.
      placement:
        constraints: [node.labels.walkability == serve]
      resources:
        limits: {memory: 2G}

  worker:
    <<: *hardened
    command:
      - worker
      - --broker=nats://serve:4222
      - --broker-token-file=/run/secrets/walkability-broker-token
    secrets: [walkability-broker-token]
    deploy:
      # One on each node, so a node that joins adds a worker.
      mode: global
      endpoint_mode: dnsrr
      resources:
        limits: {memory: 1G}

volumes:
  queue: {}

secrets:
  walkability-token: {external: true}
  walkability-broker-token: {external: true}

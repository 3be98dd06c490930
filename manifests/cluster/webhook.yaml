# The leader writes its address and certificate into clientConfig. While none answers, pods start as they are.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: elasticd
webhooks:
  - name: pods.elasticd.io
    clientConfig:
      url: https://127.0.0.1:9752/no-leader-yet
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    failurePolicy: Ignore
    timeoutSeconds: 5
    # Other webhooks may add sidecars, which need their sizes and probes too.
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: elasticd
handler: elasticd
scheduling:
  nodeSelector:
    elasticd.io/live-migration: "true"

# Not part of `elasticctl install`. See docs/walkability-deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: walkability
resources: [namespace.yaml, volumes.yaml, serve.yaml, worker.yaml]
images:
  - {name: walkability, newName: localhost/walkability, newTag: dev}

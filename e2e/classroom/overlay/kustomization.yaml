# The shipped manifests, plus what an operator supplies and what the lab lacks.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: walkability
resources: [../../../manifests/walkability/kubernetes, volumes.yaml]
secretGenerator:
  - name: walkability
    literals: [token=the-token-of-the-class, broker-token=the-token-of-the-workers]
    options: {disableNameSuffixHash: true}
patches:
  # With no DNS or kube-proxy, the Service's name leads to the stand-in of service.go.
  - target: {kind: Deployment, name: worker}
    patch: |
      - {op: add, path: /spec/template/spec/hostAliases, value: [{ip: 10.77.0.1, hostnames: [walkability]}]}

apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: elasticd-agent, namespace: elasticd-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [elasticd-endpoint]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: elasticd-agent, namespace: elasticd-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: elasticd-agent}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: elasticd-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [elasticd.io]
    resources: [elasticpolicies, elasticjobs, migrations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: elasticd-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [elasticd.io]
    resources: [elasticpolicies, elasticjobs, migrations]
    verbs: [create, update, patch, delete]

apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: elasticd-jobs
rules:
  - apiGroups: [elasticd.io]
    resources: [elasticjobs]
    verbs: [get, list, watch]
  - apiGroups: [elasticd.io]
    resources: [elasticjobs/status]
    verbs: [patch]
  # A job's size and migration sections become a policy.
  - apiGroups: [elasticd.io]
    resources: [elasticpolicies]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch, delete]
  # The end of each task's log is kept on its Job.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: elasticd-jobs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: elasticd-jobs}
subjects: [{kind: ServiceAccount, name: elasticd, namespace: elasticd-system}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: elasticd-job-author
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [elasticd.io]
        apiVersions: ["*"]
        resources: [elasticjobs]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: jobs
      expression: authorizer.group('batch').resource('jobs').namespace(request.namespace)
    - name: pods
      expression: authorizer.group('').resource('pods').namespace(request.namespace)
  validations:
    - expression: variables.jobs.check('create').allowed() && variables.jobs.check('delete').allowed()
      reason: Forbidden
      message: you may not create and delete Jobs here, so elasticd will not run them for you
    - expression: variables.pods.subresource('log').check('get').allowed()
      reason: Forbidden
      message: you may not read pods' logs here, and an ElasticJob keeps the end of each
    - expression: >-
        !has(object.spec.size) && !has(object.spec.migration) ||
        variables.pods.check('create').allowed() && variables.pods.check('delete').allowed()
      reason: Forbidden
      message: "spec.size, spec.migration: you may not create and delete pods here, so elasticd will not size or move them for you"
    - expression: >-
        oldObject == null || [object.spec, oldObject.spec].all(spec, spec.all(field,
          field in ['priority', 'maxParallel', 'deadline', 'cancelled'] ||
          field in object.spec && field in oldObject.spec && object.spec[field] == oldObject.spec[field]))
      message: only spec.priority, spec.maxParallel, spec.deadline and spec.cancelled can be changed; submit a new job
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: elasticd-job-author
spec:
  policyName: elasticd-job-author
  validationActions: [Deny]

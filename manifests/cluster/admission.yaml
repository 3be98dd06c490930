# The API server evaluates these itself, so they hold while the daemon is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: elasticd-policy-author
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [elasticd.io]
        apiVersions: ["*"]
        resources: [elasticpolicies]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: target
      expression: object.spec.targetRef
    - name: group
      expression: "variables.target.apiVersion.contains('/') ? variables.target.apiVersion.split('/')[0] : ''"
    - name: resource
      expression: variables.target.?resource.orValue(variables.target.kind.lowerAscii() + 's')
    - name: scale
      expression: >-
        authorizer.group(variables.group).resource(variables.resource).subresource('scale')
        .namespace(request.namespace).name(variables.target.name)
    - name: pods
      expression: authorizer.group('').resource('pods').namespace(request.namespace)
  validations:
    - expression: >-
        !has(object.spec.size) || variables.pods.subresource('resize').check('patch').allowed() ||
        variables.pods.check('create').allowed() && variables.pods.check('delete').allowed()
      reason: Forbidden
      message: "spec.size: you may neither resize pods here nor create and delete them, so elasticd will not size them for you"
    - expression: "!has(object.spec.migration) || variables.pods.check('create').allowed() && variables.pods.check('delete').allowed()"
      reason: Forbidden
      message: "spec.migration: you may not create and delete pods here, so elasticd will not move them for you"
    - expression: "!has(object.spec.placement) || variables.pods.check('create').allowed()"
      reason: Forbidden
      message: "spec.placement: you may not create pods here, so elasticd will not place them for you"
    - expression: >-
        !has(object.spec.replicas) && (has(object.spec.size) || has(object.spec.placement) || has(object.spec.migration)) ||
        variables.scale.check('update').allowed() || variables.scale.check('patch').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.targetRef: you may not scale ' + variables.resource + '/' + variables.target.name +
        ', so elasticd will not do it for you; ask for the right to update ' + variables.resource + '/scale'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: elasticd-policy-author
spec:
  policyName: elasticd-policy-author
  validationActions: [Deny]
---
# The autoscaling/v2 types carry no rules of their own into a CRD's schema.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: elasticd-policy-fields
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [elasticd.io]
        apiVersions: ["*"]
        resources: [elasticpolicies]
        operations: [CREATE, UPDATE]
  variables:
    - name: metrics
      expression: object.spec.?replicas.?metrics.orValue([])
    - name: sourceOf
      expression: "{'Resource': 'resource', 'ContainerResource': 'containerResource', 'Pods': 'pods', 'Object': 'object', 'External': 'external'}"
    - name: targetTypesOf
      expression: >-
        {'Resource': ['Utilization', 'AverageValue'], 'ContainerResource': ['Utilization', 'AverageValue'],
         'Pods': ['AverageValue'], 'Object': ['Value', 'AverageValue'], 'External': ['Value', 'AverageValue']}
    - name: fieldOf
      expression: "{'Utilization': 'averageUtilization', 'AverageValue': 'averageValue', 'Value': 'value'}"
    - name: wellFormed
      expression: variables.metrics.filter(m, m.type in variables.sourceOf && variables.sourceOf[m.type] in m && size(m) == 2)
    - name: targets
      expression: variables.wellFormed.map(m, m[variables.sourceOf[m.type]].target)
    - name: directions
      expression: object.spec.?replicas.?behavior.orValue({}).transformList(name, rules, rules)
  validations:
    - expression: size(variables.wellFormed) == size(variables.metrics)
      message: "spec.replicas.metrics[].type: must be Resource, ContainerResource, Pods, Object or External, and only the field of that name may be set"
    - expression: variables.wellFormed.all(m, !m.type.endsWith('Resource') || m[variables.sourceOf[m.type]].name in ['cpu', 'memory'])
      message: "spec.replicas.metrics[].resource.name: must be cpu or memory"
    - expression: variables.wellFormed.all(m, m[variables.sourceOf[m.type]].target.type in variables.targetTypesOf[m.type])
      message: "spec.replicas.metrics[].target.type: must be AverageValue, or Utilization for a resource, or Value for an Object or External metric"
    - expression: >-
        variables.targets.all(t, size(t) == 2 && t.type in variables.fieldOf && variables.fieldOf[t.type] in t &&
          isQuantity(string(t[variables.fieldOf[t.type]])) && quantity(string(t[variables.fieldOf[t.type]])).isGreaterThan(quantity('0')))
      message: "spec.replicas.metrics[].target: set only the field that its type names (averageUtilization, averageValue or value), to a number above 0"
    - expression: >-
        object.spec.?replicas.?queries.orValue([]).all(q,
          isQuantity(string(q.perReplica)) && quantity(string(q.perReplica)).isGreaterThan(quantity('0')))
      message: "spec.replicas.queries[].perReplica: must be a number above 0"
    - expression: variables.directions.all(d, d.?stabilizationWindowSeconds.orValue(0) >= 0 && d.?stabilizationWindowSeconds.orValue(0) <= 3600)
      message: "spec.replicas.behavior.*.stabilizationWindowSeconds: must be from 0 to 3600"
    - expression: variables.directions.all(d, d.?selectPolicy.orValue('Max') in ['Max', 'Min', 'Disabled'])
      message: "spec.replicas.behavior.*.selectPolicy: must be Max, Min or Disabled"
    - expression: >-
        variables.directions.all(d, size(d.?policies.orValue([])) <= 16 && d.?policies.orValue([]).all(p,
          p.type in ['Pods', 'Percent'] && p.value > 0 && p.periodSeconds > 0 && p.periodSeconds <= 1800))
      message: "spec.replicas.behavior.*.policies: at most 16, each of type Pods or Percent, with a value above 0 and periodSeconds from 1 to 1800"
    - expression: >-
        variables.directions.all(d, !has(d.tolerance) ||
          isQuantity(string(d.tolerance)) && !quantity(string(d.tolerance)).isLessThan(quantity('0')))
      message: "spec.replicas.behavior.*.tolerance: must be a number, 0 or more"
    - expression: >-
        [object.spec.?size.?min.orValue({}), object.spec.?size.?max.orValue({})].all(bounds, bounds.all(name,
          name in ['cpu', 'memory'] && isQuantity(string(bounds[name])) && quantity(string(bounds[name])).isGreaterThan(quantity('0'))))
      message: "spec.size.min, spec.size.max: may have cpu and memory, each a number above 0"
    - expression: >-
        object.spec.?size.?min.orValue({}).all(name, !(name in object.spec.size.?max.orValue({})) ||
          !quantity(string(object.spec.size.min[name])).isGreaterThan(quantity(string(object.spec.size.max[name]))))
      message: "spec.size.min: must not be above spec.size.max"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: elasticd-policy-fields
spec:
  policyName: elasticd-policy-fields
  validationActions: [Deny]
---
# RBAC cannot limit the creation of Secrets by name or type. This leaves the daemon only its join tokens,
# and in its own namespace what elasticd-pod-states allows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: elasticd-join-tokens
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: the-daemon
      expression: request.userInfo.username == 'system:serviceaccount:elasticd-system:elasticd'
    - name: elsewhere
      expression: request.namespace != 'elasticd-system'
  variables:
    - name: secret
      expression: "object != null ? object : oldObject"
    # system:bootstrappers:kubeadm:default-node-token
    - name: joinGroup
      expression: "'c3lzdGVtOmJvb3RzdHJhcHBlcnM6a3ViZWFkbTpkZWZhdWx0LW5vZGUtdG9rZW4='"
  validations:
    - expression: >-
        variables.secret.type == 'bootstrap.kubernetes.io/token' &&
        'elasticd.io/pool' in variables.secret.metadata.?labels.orValue({}) &&
        variables.secret.data[?'auth-extra-groups'].orValue('') == variables.joinGroup
      reason: Forbidden
      message: elasticd may create and delete only its own join tokens
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: elasticd-join-tokens
spec:
  policyName: elasticd-join-tokens
  validationActions: [Deny]

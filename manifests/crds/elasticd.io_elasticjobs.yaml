---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: elasticjobs.elasticd.io
spec:
  group: elasticd.io
  names:
    categories:
    - elasticd
    kind: ElasticJob
    listKind: ElasticJobList
    plural: elasticjobs
    shortNames:
    - ejob
    singular: elasticjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.partitions
      name: Partitions
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .status.decision.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ElasticJob is work in equal partitions, each of which runs as
          a Job on the host that suits it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ElasticJobSpec says what to run. Only priority, maxParallel,
              deadline and cancelled can be changed.
            properties:
              after:
                description: Step is the template's first container with these fields
                  in place of its own.
                properties:
                  args:
                    items:
                      type: string
                    type: array
                  command:
                    items:
                      type: string
                    type: array
                  image:
                    type: string
                type: object
              balance:
                default: true
                description: Balance keeps a task from a slow host if a faster one
                  will finish it sooner. Without it, any free room is used.
                type: boolean
              before:
                description: Before runs once before any partition, and After once
                  they have all succeeded.
                properties:
                  args:
                    items:
                      type: string
                    type: array
                  command:
                    items:
                      type: string
                    type: array
                  image:
                    type: string
                type: object
              cancelled:
                description: Cancelled stops the job, and keeps its record.
                type: boolean
              deadline:
                description: Deadline fails the job this long after its creation.
                pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                type: string
              dependsOn:
                description: DependsOn names the ElasticJobs of this namespace that
                  must succeed first.
                items:
                  maxLength: 44
                  type: string
                maxItems: 100
                type: array
              maxParallel:
                default: 100
                description: MaxParallel bounds the tasks that run at once.
                format: int32
                maximum: 2000
                minimum: 1
                type: integer
              migration:
                description: MigrationPolicy lets the target's pods be moved live.
                  It holds for pods created after it.
                properties:
                  checkpointEvery:
                    description: CheckpointEvery saves each pod this often, so that
                      it can resume if its VM is lost.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 5s
                      rule: duration(self) >= duration('5s')
                  dropConnections:
                    description: DropConnections lets a pod move although it has open
                      TCP connections, which then break.
                    type: boolean
                  minInterval:
                    default: 1h
                    description: MinInterval is how long a pod stays after a move
                      before it is moved again to free a VM.
                    pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                    type: string
                  safeToReplay:
                    description: SafeToReplay declares that a pod may resume from
                      a checkpoint although its volumes have moved on.
                    type: boolean
                type: object
              partitions:
                anyOf:
                - type: integer
                - type: string
                default: auto
                description: Partitions is a number, or auto.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be auto, or a number from 1 to 2000
                  rule: 'type(self) == string ? self == ''auto'' : self >= 1 && self
                    <= 2000'
              placement:
                default: {}
                description: Placement ranks hosts by the weighted sum of three terms
                  from 0 to 1. With all weights 0, the least recently used wins.
                properties:
                  ease:
                    default: 0.4
                    description: Ease weighs how little it is loaded, and how few
                      tasks it fails.
                    maximum: 1
                    minimum: 0
                    type: number
                  newness:
                    default: 0.4
                    description: Newness weighs how new the host is.
                    maximum: 1
                    minimum: 0
                    type: number
                  throughput:
                    default: 0.2
                    description: Throughput weighs the chance that it completes a
                      task in the next 10 seconds.
                    maximum: 1
                    minimum: 0
                    type: number
                type: object
              priority:
                description: Priority orders the jobs of a namespace, the highest
                  first.
                format: int32
                maximum: 100
                minimum: -100
                type: integer
              rerunStragglers:
                description: RerunStragglers declares that two copies of a partition
                  may run at once. The first to succeed counts.
                type: boolean
              retries:
                default: 3
                description: Retries is how often a partition or step that fails is
                  run again.
                format: int32
                maximum: 20
                minimum: 0
                type: integer
              size:
                description: Size sizes later tasks from earlier ones.
                properties:
                  estimator:
                    default: Peak
                    description: Estimator RBACS is the median plus the mean absolute
                      deviation, which use often exceeds.
                    enum:
                    - Peak
                    - RBACS
                    type: string
                  exclude:
                    description: Exclude names the containers to leave alone.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  lowerMemoryLimits:
                    description: LowerMemoryLimits lets a memory limit fall with its
                      request. A later peak can then kill the container.
                    type: boolean
                  max:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                  min:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Min and Max bound each container's requests.
                    type: object
                  mode:
                    default: Auto
                    description: Mode Recommend only reports sizes, in the status.
                    enum:
                    - Auto
                    - Recommend
                    type: string
                  resources:
                    description: Resources are those to size; by default both.
                    items:
                      description: ResourceName is the name identifying various resources
                        in a ResourceList.
                      enum:
                      - cpu
                      - memory
                      type: string
                    maxItems: 2
                    type: array
                    x-kubernetes-list-type: set
                type: object
              template:
                description: |-
                  Template is a pod template. Its containers get ELASTICD_PARTITION, from 1, ELASTICD_PARTITIONS, and both as
                  ELASTICD_SHARD, such as 3/8. It is kept raw, so that one bad template cannot stop the daemon from reading others.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              work:
                description: Work is about how long one pod would take for all of
                  it. By default that is learned from an earlier job with the same
                  containers.
                pattern: ^([0-9]{1,5}(\.[0-9]{1,9})?(ms|s|m|h)){1,4}$
                type: string
            required:
            - template
            type: object
          status:
            description: ElasticJobStatus sums up the tasks. Each task's own record
              is on its Job.
            properties:
              decision:
                description: Decision says what the job waits for, or why it ended.
                properties:
                  action:
                    description: Action is what a Decision does.
                    type: string
                  message:
                    description: Message gives the reason and the figures behind it.
                    type: string
                  reason:
                    description: Reason is a stable code for programs.
                    type: string
                  subject:
                    description: Subject is what the decision is about, such as node/workers-0-1.
                    type: string
                required:
                - action
                - message
                - reason
                - subject
                type: object
              done:
                description: Done counts partitions, and Running and Failures count
                  tasks.
                format: int32
                type: integer
              ended:
                format: date-time
                type: string
              failures:
                format: int32
                type: integer
              fitness:
                description: Fitness is 1 over the variance of the times at which
                  the job's slots are expected to finish, in 1/s².
                type: number
              partitions:
                description: Partitions is fixed before the first one starts.
                format: int32
                maximum: 2000
                minimum: 0
                type: integer
              phase:
                description: JobPhase is how far an ElasticJob is.
                type: string
              running:
                format: int32
                type: integer
              started:
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have up to 44 lower-case letters, digits and dashes
          rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,42}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}

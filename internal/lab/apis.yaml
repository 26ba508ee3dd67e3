# The fields of each custom resource that matter to a reboot, and no others.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: computedomains.resource.nvidia.com}
spec:
  group: resource.nvidia.com
  scope: Namespaced
  names: {kind: ComputeDomain, plural: computedomains}
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [channel]
            x-kubernetes-validations:
            - {rule: self == oldSelf, message: A computeDomain.spec is immutable}
            properties:
              numNodes: {type: integer, default: 0}
              channel:
                type: object
                required: [resourceClaimTemplate]
                properties:
                  allocationMode: {type: string}
                  resourceClaimTemplate:
                    type: object
                    required: [name]
                    properties: {name: {type: string}}
          status:
            type: object
            properties:
              status: {type: string, enum: [Ready, NotReady]}
              nodes:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    ipAddress: {type: string}
                    cliqueID: {type: string}
                    index: {type: integer}
                    status: {type: string, enum: [Ready, NotReady]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: computedomaincliques.resource.nvidia.com}
spec:
  group: resource.nvidia.com
  scope: Namespaced
  names: {kind: ComputeDomainClique, plural: computedomaincliques}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          daemons:
            type: array
            x-kubernetes-list-type: map
            x-kubernetes-list-map-keys: [nodeName]
            items:
              type: object
              required: [nodeName]
              properties:
                nodeName: {type: string}
                ipAddress: {type: string}
                cliqueID: {type: string}
                index: {type: integer}
                status: {type: string, enum: [Ready, NotReady]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  scope: Namespaced
  names: {kind: NodeFeature, plural: nodefeatures}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              labels: {type: object, additionalProperties: {type: string}}
---
# A workload owner that Kubernetes knows nothing about.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: trainingjobs.lab.example.com}
spec:
  group: lab.example.com
  scope: Namespaced
  names: {kind: TrainingJob, plural: trainingjobs}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}

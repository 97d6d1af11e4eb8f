# Where the leader keeps each namespace's past use and run times, so that they outlive it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagerecords.berth.dev
spec:
  group: berth.dev
  scope: Cluster
  names: {kind: UsageRecord, plural: usagerecords}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}

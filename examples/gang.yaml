apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata: {name: training}
spec: {minMember: 4}
---
apiVersion: batch/v1
kind: Job
metadata: {name: training}
spec:
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels: {scheduling.x-k8s.io/pod-group: training}
    spec:
      restartPolicy: Never
      containers:
        - name: worker
          image: example.com/trainer
          resources: {requests: {cpu: 500m, memory: 256Mi}}

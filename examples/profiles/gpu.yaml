# berth plan --cluster /dev/null -f examples/profiles/gpu.yaml
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 2}}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110, nvidia.com/gpu: 2}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notebook}
spec:
  replicas: 4
  selector: {matchLabels: {app: notebook}}
  template:
    metadata:
      labels: {app: notebook}
      annotations:
        berth.dev/gpu-fraction: "0.25"
    spec:
      schedulerName: gpu
      containers:
        - name: main
          image: example.com/notebook
          resources: {requests: {cpu: 1, memory: 1Gi}}
          env:
            - name: NVIDIA_VISIBLE_DEVICES
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['berth.dev/gpu-devices']"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: trainer}
spec:
  replicas: 1
  selector: {matchLabels: {app: trainer}}
  template:
    metadata:
      labels: {app: trainer}
    spec:
      schedulerName: gpu
      containers:
        - name: main
          image: example.com/trainer
          resources: {requests: {cpu: 4, memory: 1Gi}, limits: {nvidia.com/gpu: 2}}

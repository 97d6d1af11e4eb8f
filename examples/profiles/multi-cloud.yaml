# berth plan --cluster /dev/null -f examples/profiles/multi-cloud.yaml
apiVersion: v1
kind: Node
metadata:
  name: thrifty-1
  labels: {berth.dev/provider: thrifty, topology.kubernetes.io/region: north, berth.dev/price: "0.021"}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: middling-1
  labels: {berth.dev/provider: middling, topology.kubernetes.io/region: east, berth.dev/price: "0.034"}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: plush-1
  labels: {berth.dev/provider: plush, topology.kubernetes.io/region: west, berth.dev/price: "0.048"}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: batch}
spec:
  replicas: 10
  selector: {matchLabels: {app: batch}}
  template:
    metadata:
      labels: {app: batch}
    spec:
      schedulerName: multi-cloud
      containers:
        - name: main
          image: example.com/batch
          resources: {requests: {cpu: 1, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports}
spec:
  replicas: 1
  selector: {matchLabels: {app: reports}}
  template:
    metadata:
      labels: {app: reports}
      annotations:
        berth.dev/data: plush/west
    spec:
      schedulerName: multi-cloud
      containers:
        - name: main
          image: example.com/reports
          resources: {requests: {cpu: 1, memory: 1Gi}}

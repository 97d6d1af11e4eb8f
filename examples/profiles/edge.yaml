# berth plan --cluster /dev/null -f examples/profiles/edge.yaml
apiVersion: v1
kind: Node
metadata:
  name: paris-1
  labels: {berth.dev/site: paris}
  annotations: {berth.dev/coordinates: 48.9/2.4}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: berlin-1
  labels: {berth.dev/site: berlin}
  annotations: {berth.dev/coordinates: 52.5/13.4}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata:
  name: tokyo-1
  labels: {berth.dev/site: tokyo}
  annotations: {berth.dev/coordinates: 35.7/139.7}
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        berth.dev/users: paris=3,berlin
        berth.dev/max-latency: 20ms
    spec:
      schedulerName: edge
      containers:
        - name: main
          image: example.com/shop
          resources: {requests: {cpu: 1, memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: indexer}
spec:
  replicas: 1
  selector: {matchLabels: {app: indexer}}
  template:
    metadata:
      labels: {app: indexer}
      annotations:
        berth.dev/talks-to: app=shop
    spec:
      schedulerName: edge
      containers:
        - name: main
          image: example.com/indexer
          resources: {requests: {cpu: 1, memory: 1Gi}}

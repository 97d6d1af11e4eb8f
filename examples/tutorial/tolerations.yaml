apiVersion: v1
kind: Pod
metadata:
  name: stranger
spec:
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: monitor
spec:
  tolerations:
    - {key: line, operator: Exists}
  containers:
    - name: app
      image: nginx:1.27
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      tolerations:
        - {key: line, operator: Equal, value: shop, effect: NoSchedule}
      containers:
        - name: app
          image: nginx:1.27
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 2
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      tolerations:
        - {key: line, operator: Equal, value: search, effect: NoSchedule}
      containers:
        - name: app
          image: nginx:1.27

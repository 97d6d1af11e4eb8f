apiVersion: v1
kind: Pod
metadata:
  name: batch-1
spec:
  nodeSelector: {kubernetes.io/hostname: node-1}
  priorityClassName: normal
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: batch-2
spec:
  nodeSelector: {kubernetes.io/hostname: node-2}
  priorityClassName: low
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: batch-3
spec:
  nodeSelector: {kubernetes.io/hostname: node-3}
  priorityClassName: normal
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: 2}

apiVersion: v1
kind: Node
metadata:
  name: node-1
spec:
  taints: null
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
spec:
  taints: null
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
spec:
  taints: null

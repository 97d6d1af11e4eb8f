apiVersion: v1
kind: Node
metadata:
  name: node-1
spec:
  taints:
    - {key: line, value: shop, effect: NoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
spec:
  taints:
    - {key: line, value: search, effect: NoSchedule}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
spec:
  taints:
    - {key: line, value: search, effect: NoSchedule}

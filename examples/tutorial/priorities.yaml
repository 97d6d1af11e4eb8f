apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: low
value: 1
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: normal
value: 100
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 10000

# The made-up cluster that jobs.csv runs on.
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-3}
status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-4}
status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-5}
status: {capacity: {cpu: 32, memory: 256Gi, pods: 110, nvidia.com/gpu: 8}}

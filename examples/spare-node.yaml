# berth plan -f app.yaml --add-nodes examples/spare-node.yaml
apiVersion: v1
kind: Node
metadata:
  name: spare
status: {capacity: {cpu: 8, memory: 32Gi, pods: 110}}

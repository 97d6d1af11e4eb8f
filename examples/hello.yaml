# Six real processes, spread over the nodes. Each says where it runs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 6
  selector:
    matchLabels:
      app: hello
  template:
    metadata:
      labels:
        app: hello
    spec:
      runtimeClassName: process
      containers:
        - name: hello
          command: [sh, -c, 'while true; do echo "hello from $POD on $NODE"; sleep 10; done']
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          resources:
            requests: {cpu: 100m, memory: 64Mi}

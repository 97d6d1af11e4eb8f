apiVersion: v1
kind: Pod
metadata:
  name: urgent
spec:
  priorityClassName: urgent
  containers:
    - name: app
      image: nginx:1.27
      resources:
        requests: {cpu: 1}

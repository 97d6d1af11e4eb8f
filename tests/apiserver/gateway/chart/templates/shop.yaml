apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - {name: shop, image: {{ quote .Values.image }}}
        {{- if .Values.sidecar }}
        - {name: sidecar, image: "proxy:1"}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: shop}
  ports: [{port: 8080}]
{{- if .Values.sidecar }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sidecar
data:
  kubernetes: {{ quote .Capabilities.KubeVersion.Minor }}
{{- end }}

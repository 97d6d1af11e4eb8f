{{- $name := printf "%s-scheduler" .Release.Name }}
{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
data: {{ merge (dict "config.yaml" (toYaml .Values.config)) .Values.pluginFiles | toJson }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ ternary 1 .Values.replicas .Values.dryRun }}
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: berth-scheduler
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ .Values.port | quote }}
        # The configuration is read once, so a change must replace the pods.
        berth.dev/config-digest: {{ list .Values.config .Values.pluginFiles | toJson | sha256sum | quote }}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: {{ required "set image to the one that you built from deploy/Containerfile" .Values.image | quote }}
          args:
            - scheduler
            - --monitor=0.0.0.0:{{ .Values.port }}
            - --lease-seconds={{ .Values.leaseSeconds }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- if .Values.config }}
            - --config=/etc/berth/config.yaml
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if .Values.config }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
      {{- end }}

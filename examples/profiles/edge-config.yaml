apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
  - schedulerName: edge
    pluginConfig:
      - name: NetworkLatency
        args:
          sites:
            - {name: lyon, latitude: 45.8, longitude: 4.8}
          links:
            - {between: [paris, berlin], latency: 18ms}

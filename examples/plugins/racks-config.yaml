# berth up --config racks-config.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
pluginFiles: [racks.py]
profiles:
  - plugins:
      filter:
        enabled:
          - name: Racks
    pluginConfig:
      - name: Racks
        args:
          racks:
            payments: [r1]
            search: [r2]

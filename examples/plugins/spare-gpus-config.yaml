# berth up --config spare-gpus-config.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
pluginFiles: [spare_gpus.py]
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: SpareGpus
            weight: 5
    pluginConfig:
      - name: SpareGpus
        args:
          resource: example.com/gpu
          millicores: 2000

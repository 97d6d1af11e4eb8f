# berth up --config business-priority-config.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
pluginFiles: [business_priority.py]
profiles:
  - plugins:
      queueSort:
        enabled:
          - name: BusinessPriority
        disabled:
          - name: "*"
    pluginConfig:
      - name: BusinessPriority
        args:
          tiers: [revenue, internal, batch]

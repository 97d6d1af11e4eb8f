replicas: 1
image: shop:1
sidecar: true

apiVersion: v2
name: berth
description: Berth as a second scheduler of a Kubernetes cluster
version: 0.2.0
appVersion: 0.2.0

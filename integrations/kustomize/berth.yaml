apiVersion: berth/v1
kind: Rewrite
metadata:
  name: berth
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: berth
        args: [rewrite]

apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        metadata:
          annotations:
            berth/require: disk=ssd, zone=eu-1c
        spec:
          restartPolicy: Never
          containers:
            - name: export
              image: example/export

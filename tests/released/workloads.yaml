apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: ssd, annotations: {berth/require: disk=ssd}}
    spec: {schedulerName: packing, containers: [{name: app, image: example/app, resources: {requests: {cpu: "2"}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: typo, annotations: {berth/require: disk=sdd, berth/fit: skip}}
    spec: {containers: [{name: app, image: example/app}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: gpu, annotations: {berth/require: pool=gpu}}
    spec: {containers: [{name: app, image: example/app}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: with-volume}
    spec:
      containers: [{name: app, image: example/app}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]

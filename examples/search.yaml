# It fits examples/cluster.yaml alone, but not beside examples/release.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 4
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - {name: app, image: example/search, resources: {requests: {cpu: "3"}}}

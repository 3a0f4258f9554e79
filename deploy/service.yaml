apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: berth
spec:
  selector: {app.kubernetes.io/name: berth}
  ports:
    - {name: https, port: 8443, targetPort: https}

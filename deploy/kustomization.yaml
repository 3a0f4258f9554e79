apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - berth.yaml
images:
  - {name: berth, newName: berth}  # Set newName to the repository to which you pushed the image.

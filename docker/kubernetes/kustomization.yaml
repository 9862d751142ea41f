# kubectl apply -k docker/kubernetes, once the secret in docs/deployment.md exists.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - scaling.yaml
images:
  - name: firstsight
    newName: registry.example.com/firstsight  # Where you pushed the image.
    newTag: 0.1.0

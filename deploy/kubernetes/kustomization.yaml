# Hearth on Kubernetes, with its engines on KubeRay. See docs/operate/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hearth
resources: [settings.yaml, web.yaml, jobs.yaml, engine.yaml, network.yaml]
images: # the Dockerfile's targets `app` and `ray`, wherever you pushed them
  - {name: hearth-app, newName: registry.example.com/hearth-app, newTag: 0.2.0}
  - {name: hearth-ray, newName: registry.example.com/hearth-ray, newTag: 0.2.0}

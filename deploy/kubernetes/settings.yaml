# Passwords and keys are in the Secret `hearth`, which you create.
apiVersion: v1
kind: ConfigMap
metadata: {name: hearth}
data:
  HEARTH_ORIGIN: https://chat.example.com # and the Ingress in web.yaml
  HEARTH_QDRANT_URL: http://qdrant:6333
  HEARTH_ENGINE_URL: http://engine-serve-svc:8001
  HEARTH_DATA: /hearth/data/hearth # a folder that it owns, which a volume's root is not
  HF_HOME: /hearth/models
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: models}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}

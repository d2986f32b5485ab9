# Celery. Each touches /tmp/pulse while it reaches Redis.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: models, persistentVolumeClaim: {claimName: models}}
      initContainers: # under a lock, so that the first pod of a release migrates and the rest wait
        - name: migrate
          command: [hearth, service, migrate]
          image: hearth-app
          envFrom: &settings [{configMapRef: {name: hearth}}, {secretRef: {name: hearth}}]
          securityContext: &confined {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: &volumes
            - {name: data, mountPath: /hearth/data}
            - {name: models, mountPath: /hearth/models}
      containers:
        - name: worker
          command: [hearth, service, worker, --pulse=/tmp/pulse]
          image: hearth-app
          envFrom: *settings
          securityContext: *confined
          volumeMounts: *volumes
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 6Gi}}
          startupProbe:
            exec: &pulse {command: [sh, -c, find /tmp/pulse -mmin -1 | grep -q .]}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe: {exec: *pulse, timeoutSeconds: 5}
          livenessProbe: {exec: *pulse, timeoutSeconds: 5, periodSeconds: 30, failureThreshold: 10}
      terminationGracePeriodSeconds: 120 # a job that is cut short runs again
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 75}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: beat}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: beat}}
  template:
    metadata: {labels: {app: beat}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data}}
        - {name: models, persistentVolumeClaim: {claimName: models}}
      initContainers: # under a lock, so that the first pod of a release migrates and the rest wait
        - name: migrate
          command: [hearth, service, migrate]
          image: hearth-app
          envFrom: &settings [{configMapRef: {name: hearth}}, {secretRef: {name: hearth}}]
          securityContext: &confined {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: &volumes
            - {name: data, mountPath: /hearth/data}
            - {name: models, mountPath: /hearth/models}
      containers:
        - name: beat
          command: [hearth, service, beat, --pulse=/tmp/pulse]
          image: hearth-app
          envFrom: *settings
          securityContext: *confined
          volumeMounts: *volumes
          resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 1Gi}}
          startupProbe:
            exec: &pulse {command: [sh, -c, find /tmp/pulse -mmin -1 | grep -q .]}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe: {exec: *pulse, timeoutSeconds: 5}
          livenessProbe: {exec: *pulse, timeoutSeconds: 5, periodSeconds: 30, failureThreshold: 10}

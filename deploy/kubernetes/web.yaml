apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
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
        - name: web
          command: [hearth, service, web, --host=0.0.0.0, --port=8000]
          image: hearth-app
          envFrom: *settings
          securityContext: *confined
          volumeMounts: *volumes
          ports: [{name: http, containerPort: 8000}]
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 4Gi}}
          # The page, and not /health: while no engine is ready, people can still read their chats.
          startupProbe: {httpGet: &page {path: /, port: http}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: *page, timeoutSeconds: 5}
          livenessProbe: {httpGet: *page, timeoutSeconds: 10, failureThreshold: 6}
          # Until the Ingress has stopped sending here. Other pods then finish this one's replies.
          lifecycle: {preStop: {exec: {command: [sleep, "10"]}}}
      terminationGracePeriodSeconds: 20
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: web}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: web}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 8000, targetPort: http}]
---
# Its controller must pass websockets, leave streams unbuffered, and bound request bodies.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  tls: [{hosts: [chat.example.com], secretName: hearth-tls}]
  rules:
    - host: chat.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}

# Needs the KubeRay operator. Ray Serve adds replicas as queues grow, and Ray adds a pod for each.
apiVersion: ray.io/v1
kind: RayService
metadata: {name: engine}
spec:
  # A changed image starts a second cluster, which takes over once it serves.
  upgradeStrategy: {type: NewCluster}
  rayClusterDeletionDelaySeconds: 900 # for the old one to finish its replies
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8001}
    logging_config: {enable_access_log: false}
    applications:
      - name: hearth
        route_prefix: /
        import_path: inference.cluster.application:build
        args:
          # Those of `hearth cluster`. --host makes it refuse to start without a key.
          flags: >-
            --model Qwen/Qwen3-4B-Instruct-2507 --host 0.0.0.0
            --replicas 2 --max-replicas 8 --target-load 16 --gpus 1 --threads 4
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token} # KubeRay generates it, into a Secret
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 120
      securityContext: &confined {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0", object-store-memory: "1000000000"} # so it gets no replica
      template:
        metadata: {labels: {app: engine}}
        spec:
          enableServiceLinks: false
          securityContext: &unprivileged
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              image: hearth-ray
              securityContext: *confined
              env: &keys
                - name: HEARTH_ENGINE_KEY
                  valueFrom: {secretKeyRef: {name: hearth, key: HEARTH_ENGINE_KEY}}
                - name: HEARTH_ENGINE_ADMIN_KEY
                  valueFrom: {secretKeyRef: {name: hearth, key: HEARTH_ENGINE_ADMIN_KEY}}
                - name: HF_TOKEN
                  valueFrom: {secretKeyRef: {name: hearth, key: HF_TOKEN, optional: true}}
                - {name: HF_HOME, value: /hearth/models}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8001}
              resources: {requests: {cpu: "2", memory: 6Gi}, limits: {memory: 6Gi}}
              startupProbe: &starting
                httpGet: &node {path: /api/healthz, port: 52365}
                periodSeconds: 5
                failureThreshold: 60
              readinessProbe: {httpGet: *node, timeoutSeconds: 5}
              livenessProbe: &alive {httpGet: *node, timeoutSeconds: 5, failureThreshold: 12}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {num-cpus: "4", object-store-memory: "1000000000"}
        template:
          metadata: {labels: {app: engine}}
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *unprivileged
            tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
            volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
            containers:
              - name: ray
                image: hearth-ray
                securityContext: *confined
                env: *keys
                volumeMounts: [{name: models, mountPath: /hearth/models}]
                ports: [{name: serve, containerPort: 8001}]
                resources:
                  requests: {cpu: "4", memory: 24Gi}
                  limits: {memory: 24Gi, nvidia.com/gpu: 1}
                startupProbe: *starting
                # Ray's proxy, which fails this as soon as its node begins to drain.
                readinessProbe:
                  httpGet: {path: /-/healthz, port: serve}
                  periodSeconds: 5
                  timeoutSeconds: 5
                  failureThreshold: 1
                livenessProbe: *alive
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: engine}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: engine, ray.io/node-type: worker}}

# A writer and a standby, each with its own store. This example has not been run on a cluster.
# It needs an image from infra/Dockerfile, and a Secret named attrwalk with ATTRWALK_TOKEN and any ATTRWALK_KAFKA_*.
# docs/kafka.md describes the takeover.
apiVersion: v1
kind: ConfigMap
metadata: { name: attrwalk }
data:
  writer: attrwalk-0 # the pod that publishes
---
apiVersion: v1
kind: Service
metadata: { name: attrwalk }
spec:
  selector: { app: attrwalk }
  ports: [{ name: http, port: 8000 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: attrwalk }
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: attrwalk }
  template:
    metadata:
      labels: { app: attrwalk }
    spec:
      enableServiceLinks: false # they would set variables named ATTRWALK_*
      terminationGracePeriodSeconds: 120 # for the last checkpoint
      securityContext: { runAsUser: 1000, fsGroup: 1000 }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app: attrwalk }
      containers:
        # It has no probe: a restart does not help a stalled run, and a run that fails exits by itself.
        - name: run
          image: attrwalk-stream
          command: [sh, -c]
          args:
            - >-
              [ "$WRITER" = "$HOSTNAME" ] || role=--standby;
              exec attrwalk run kafka://kafka:9092/payments --store /data/store --no-prefect
              --surprise-topic surprises $role
          env:
            - name: WRITER
              valueFrom:
                configMapKeyRef: { name: attrwalk, key: writer }
          envFrom: [{ secretRef: { name: attrwalk } }]
          volumeMounts: [{ name: data, mountPath: /data }]
        # It is apart from `run`, so that it goes on answering while that starts again.
        - name: serve
          image: attrwalk-stream
          args: [serve, --store, /data/store, --host, 0.0.0.0, --allow-host, attrwalk]
          envFrom: [{ secretRef: { name: attrwalk } }]
          volumeMounts: [{ name: data, mountPath: /data }]
          ports: [{ name: http, containerPort: 8000 }]
          startupProbe: # the first start compiles the kernels
            tcpSocket: { port: http }
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            tcpSocket: { port: http }
          readinessProbe: # 503 while this pod's run is stalled or gone
            httpGet:
              path: /healthz
              port: http
              httpHeaders: [{ name: Host, value: attrwalk }]
            periodSeconds: 5
            timeoutSeconds: 5
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }

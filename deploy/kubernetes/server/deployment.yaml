apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: bursar-state, namespace: bursar}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bursar, namespace: bursar}
spec:
  replicas: 1
  strategy: {type: Recreate}  # One server to a state folder.
  selector: {matchLabels: {app.kubernetes.io/name: bursar}}
  template:
    metadata: {labels: {app.kubernetes.io/name: bursar}}
    spec:
      serviceAccountName: bursar
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: bursar
        image: bursar
        args:
        - serve
        - --engine=kubernetes
        - --state=/var/lib/bursar/state
        - --config=/etc/bursar/bursar.yaml
        env: [{name: BURSAR_SERVER, value: "unix:/var/lib/bursar/state/bursar.sock"}]
        ports: [{name: http, containerPort: 8470}, {name: webhook, containerPort: 8471}]
        startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
        readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        resources:
          requests: {cpu: 250m, memory: 256Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: state, mountPath: /var/lib/bursar}
        - {name: configuration, mountPath: /etc/bursar, readOnly: true}
        - {name: scratch, mountPath: /tmp}
      volumes:
      - {name: state, persistentVolumeClaim: {claimName: bursar-state}}
      - {name: configuration, configMap: {name: bursar-configuration}}
      - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: bursar, namespace: bursar}
spec:
  selector: {app.kubernetes.io/name: bursar}
  ports: [{name: http, port: 8470, targetPort: http}, {name: webhook, port: 8471, targetPort: webhook}]

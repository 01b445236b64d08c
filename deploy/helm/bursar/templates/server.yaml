{{- $standby := .Values.postgres.standby }}
{{- if and $standby (not .Values.postgres.url) }}{{ fail "postgres.standby needs postgres.url" }}{{ end }}
{{- $scheme := ternary "HTTPS" "HTTP" (ne .Values.tls.secret "") }}
{{- $access := dict "listen" "0.0.0.0:8470" }}
{{- if .Values.tls.secret }}
{{- $_ := set $access "tls" (dict "certificate" "/etc/bursar-tls/tls.crt" "key" "/etc/bursar-tls/tls.key") }}
{{- else }}
{{- $_ := set $access "allow_plaintext" true }}
{{- end }}
{{- $own := dict "access" $access "kubernetes" (dict "gpu_resources" .Values.gpuResources) }}
{{- with .Values.postgres.url }}{{ $_ := set $own "database" . }}{{ end }}
{{- $config := mergeOverwrite (deepCopy .Values.config) $own | toYaml }}
{{- $claim := dict "accessModes" (list "ReadWriteOnce") "resources" (dict "requests" (dict "storage" .Values.storage.size)) }}
{{- with .Values.storage.className }}{{ $_ := set $claim "storageClassName" . }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: bursar-configuration, namespace: {{ .Release.Namespace }}}
data:
  bursar.yaml: |
    {{- $config | nindent 4 }}
{{- if not $standby }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bursar-state
  namespace: {{ .Release.Namespace }}
  annotations: {helm.sh/resource-policy: keep}  # It has the ledger.
spec: {{ toJson $claim }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bursar, namespace: {{ .Release.Namespace }}}
spec:
  {{- if $standby }}
  replicas: 2
  # Only the leader is ready, so a rollout cannot wait for a new pod to be.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%, maxSurge: 0}}
  {{- else }}
  replicas: 1
  strategy: {type: Recreate}  # One server to a state folder.
  {{- end }}
  selector: {matchLabels: {app.kubernetes.io/name: bursar}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bursar}
      annotations: {checksum/configuration: {{ sha256sum $config | quote }}}
    spec:
      serviceAccountName: bursar
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if $standby }}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway,
         labelSelector: {matchLabels: {app.kubernetes.io/name: bursar}}}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: bursar
        image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
        args:
        - serve
        - --engine=kubernetes
        - --state=/var/lib/bursar/state
        - --config=/etc/bursar/bursar.yaml
        {{- if .Values.shadow }}
        - --shadow
        {{- end }}
        env:
        - {name: BURSAR_SERVER, value: "unix:/var/lib/bursar/state/bursar.sock"}
        {{- with .Values.postgres.passwordSecret }}
        - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}}
        {{- end }}
        ports: [{name: http, containerPort: 8470}, {name: webhook, containerPort: 8471}]
        startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, periodSeconds: 2, failureThreshold: 60}
        readinessProbe: {httpGet: {path: "/healthz?leader", port: http, scheme: {{ $scheme }}}, periodSeconds: 2}
        livenessProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: state, mountPath: /var/lib/bursar}
        - {name: configuration, mountPath: /etc/bursar, readOnly: true}
        - {name: scratch, mountPath: /tmp}
        {{- if .Values.tls.secret }}
        - {name: tls, mountPath: /etc/bursar-tls, readOnly: true}
        {{- end }}
      volumes:
      {{- if $standby }}
      - {name: state, ephemeral: {volumeClaimTemplate: {spec: {{ toJson $claim }}}}}
      {{- else }}
      - {name: state, persistentVolumeClaim: {claimName: bursar-state}}
      {{- end }}
      - {name: configuration, configMap: {name: bursar-configuration}}
      - {name: scratch, emptyDir: {}}
      {{- with .Values.tls.secret }}
      - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 288}}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: bursar
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: bursar}
spec:
  selector: {app.kubernetes.io/name: bursar}
  ports: [{name: http, port: 8470, targetPort: http}, {name: webhook, port: 8471, targetPort: webhook}]
{{- if .Values.prometheus.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: bursar, namespace: {{ .Release.Namespace }}, labels: {{ toJson .Values.prometheus.labels }}}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: bursar}}
  endpoints:
  - port: http
    scheme: {{ lower $scheme }}
    tlsConfig: {{ toJson .Values.prometheus.tlsConfig }}
    authorization:
      credentials:
        name: {{ required "prometheus.serviceMonitor needs prometheus.tokenSecret" .Values.prometheus.tokenSecret | quote }}
        key: token
{{- end }}

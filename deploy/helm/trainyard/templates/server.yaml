{{- if .Values.server }}
{{- $name := include "trainyard.name" . }}
{{- $postgres := .Values.database.existingSecret }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
{{- fail "several replicas need Postgres: set database.existingSecret" }}
{{- end }}
{{- /* Without a sandbox, the local pool keeps members' jobs out of the server's pod. */}}
{{- $settings := dict "data_dir" "/var/lib/trainyard/data" "listen" ":8080" "isolation" "none" }}
{{- $_ := set $settings "runner_url" (printf "http://%s.%s.svc:%d" $name .Release.Namespace (int .Values.service.port)) }}
{{- with .Values.ingress.host }}
{{- $_ := set $settings "external_url" (printf "%s://%s" (ternary "http" "https" (empty $.Values.ingress.tlsSecret)) .) }}
{{- end }}
{{- $settings = mergeOverwrite $settings .Values.settings }}
# Not a Deployment: the local pool belongs to a host by name, and SQLite to one process.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "trainyard.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "trainyard.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      # Or a Service named trainyard would set variables that look like settings.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "trainyard.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trainyard
          image: {{ required "set image to an image of Trainyard that the cluster can pull" .Values.image | quote }}
          command: [trainyard, serve]
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | default $name | quote }}}
          env:
            {{- range $key, $value := $settings }}
            - name: TRAINYARD_{{ $key | replace "-" "_" | upper }}
              value: {{ kindIs "slice" $value | ternary (join "," $value) (toString $value) | quote }}
            {{- end }}
            {{- with $postgres }}
            - name: TRAINYARD_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- $scheme := ternary "HTTP" "HTTPS" (empty $settings.tls_cert) }}
          # An hour, for the migrations of a large database.
          startupProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, periodSeconds: 1, failureThreshold: 3600}
          livenessProbe: {httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}, periodSeconds: 2, timeoutSeconds: 5}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/trainyard}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $postgres }}
        - {name: data, emptyDir: {}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  {{- if not $postgres }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.persistence.storageClass }}
        storageClassName: {{ quote .Values.persistence.storageClass }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
  {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "trainyard.selector" . | nindent 6 }}
{{- end }}
{{- end }}

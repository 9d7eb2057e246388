{{- if and .Values.server (not .Values.existingSecret) }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "trainyard.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "trainyard.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
  annotations:
    # The database outlives the release, and its secrets are lost without this key.
    helm.sh/resource-policy: keep
data:
  TRAINYARD_SECRET_KEY: {{ $kept.TRAINYARD_SECRET_KEY | default (randAlphaNum 48 | b64enc) | quote }}
  TRAINYARD_ADMIN_PASSWORD: {{ $kept.TRAINYARD_ADMIN_PASSWORD | default (randAlphaNum 24 | b64enc) | quote }}
{{- end }}

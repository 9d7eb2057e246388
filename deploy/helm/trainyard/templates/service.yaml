{{- if .Values.server }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "trainyard.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "trainyard.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "trainyard.name" $ }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "trainyard.labels" $ | nindent 4 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "trainyard.name" $ }}, port: {name: http}}
{{- end }}
{{- end }}
{{- end }}

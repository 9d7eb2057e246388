{{- define "trainyard.name" -}}
{{ ternary .Release.Name (printf "%s-trainyard" .Release.Name) (contains "trainyard" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{/* For objects outside namespaces, which two releases of one name must not share. */}}
{{- define "trainyard.clusterName" -}}
{{ include "trainyard.name" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "trainyard.selector" -}}
app.kubernetes.io/name: trainyard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trainyard.labels" -}}
{{ include "trainyard.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "trainyard.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
{{- if not .Values.server }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ include "trainyard.name" . }}-token
  namespace: {{ .Release.Namespace }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ include "trainyard.name" . }}
{{- end }}
---
# Workspaces come and go, so no Role could name their namespaces: policy.yaml confines
# all that is written. No Secret can be read, and nothing can be run in a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trainyard.clusterName" . }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "trainyard.clusterName" . }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "trainyard.clusterName" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "trainyard.name" . }}, namespace: {{ .Release.Namespace }}}

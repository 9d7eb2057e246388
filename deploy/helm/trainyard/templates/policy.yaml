{{- $prefix := printf "%s-" (required "set jobs.namespacePrefix" .Values.jobs.namespacePrefix) }}
{{- if hasPrefix $prefix .Release.Namespace }}
{{- fail (printf "a workspace's jobs could land in the server's namespace: choose one that does not start with %s, or change jobs.namespacePrefix" $prefix) }}
{{- end }}
{{- $paths := list }}
{{- range .Values.jobs.hostPaths }}
{{- $paths = append $paths (printf "%s/" (trimSuffix "/" .)) }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "trainyard.clusterName" . }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", networking.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [namespaces, pods, services, secrets, networkpolicies]
  matchConditions:
    - name: is-the-server
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "trainyard.name" . }}"
  variables:
    - name: writes
      expression: 'request.operation == "DELETE" ? "" : request.resource.resource'
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - expression: '(request.resource.resource == "namespaces" ? object.metadata.name : request.namespace).startsWith({{ toJson $prefix }})'
      message: Trainyard may write only to namespaces that start with {{ $prefix }}; see the chart's jobs.namespacePrefix
    - expression: variables.writes != "secrets" || object.type in ["Opaque", "kubernetes.io/dockerconfigjson"]
      message: Trainyard may not create a Secret of this type
    - expression: variables.writes != "services" || object.spec.?clusterIP.orValue("") == "None" && !has(object.spec.externalIPs)
      message: Trainyard may create only headless Services
    - expression: >-
        variables.writes != "pods" || !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) &&
        variables.containers.all(c, !c.?securityContext.?privileged.orValue(false) &&
          c.?securityContext.?capabilities.?add.orValue([]).all(name, name in ["IPC_LOCK", "SYS_NICE", "SYS_PTRACE"]))
      message: Trainyard may not create privileged pods
    - expression: >-
        variables.writes != "pods" || object.spec.?volumes.orValue([]).all(v,
          !has(v.hostPath) || {{ toJson $paths }}.exists(folder, (v.hostPath.path + "/").startsWith(folder)))
      message: Trainyard may mount only those folders of a node that are in the chart's jobs.hostPaths
    {{- if not .Values.jobs.hostNetwork }}
    - expression: variables.writes != "pods" || !object.spec.?hostNetwork.orValue(false)
      message: Trainyard may use a node's network only with the chart's jobs.hostNetwork
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "trainyard.clusterName" . }}
  labels: {{- include "trainyard.labels" . | nindent 4 }}
spec:
  policyName: {{ include "trainyard.clusterName" . }}
  validationActions: [Deny]

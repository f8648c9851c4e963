apiVersion: v1
kind: ServiceAccount
metadata:
  name: tigera-operator
  namespace: {{ .Release.Namespace }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tigera-operator
  namespace: {{ .Release.Namespace }}
  labels: { k8s-app: tigera-operator }
spec:
  replicas: 1
  selector:
    matchLabels: { name: tigera-operator }
  template:
    metadata:
      labels: { name: tigera-operator, k8s-app: tigera-operator }
    spec:
      hostNetwork: true
      serviceAccountName: tigera-operator
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: tigera-operator
          {{- with .Values.tigeraOperator }}
          image: {{ .registry }}/{{ .image }}:{{ .version }}
          {{- end }}

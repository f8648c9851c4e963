---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: traefik
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: traefik }

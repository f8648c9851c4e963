deployment:
  replicas: 2

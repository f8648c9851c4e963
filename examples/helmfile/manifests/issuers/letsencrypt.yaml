apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata:
  name: letsencrypt
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    email: admin@${vars.domain}
    privateKeySecretRef: { name: letsencrypt }
    solvers:
      - dns01:
          cloudflare:
            apiTokenSecretRef: { name: dns-token, key: token }

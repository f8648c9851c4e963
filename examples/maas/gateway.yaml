apiVersion: v1
kind: Namespace
metadata:
  name: redhat-ods-applications
---
apiVersion: v1
kind: Secret
metadata:
  name: maas-db-config
  namespace: redhat-ods-applications
stringData:
  DB_CONNECTION_URL: postgresql://maas:${secrets.dbPassword}@postgres.maas-db.svc:5432/maas
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: maas-default-gateway
  namespace: openshift-ingress
spec:
  gatewayClassName: openshift-default
  listeners:
    - name: https
      hostname: maas.${vars.domain}
      port: 443
      protocol: HTTPS
      tls:
        certificateRefs: [{ name: router-certs-default }]
      allowedRoutes:
        namespaces: { from: All }

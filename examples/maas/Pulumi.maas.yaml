# yaml-language-server: $schema=../../schema/stack.schema.json
# Models as a service on OpenShift AI: four operators, with custom resources between them. OpenShift 4.19.9 or later.
# First: pulumi config set --secret --path keelson:secrets.dbPassword
config:
  kubernetes:context: maas
  keelson:vars:
    domain: apps.example.com
  keelson:secrets:
    dbPassword: change-me
  keelson:operators:
    cert-manager:
      package: openshift-cert-manager-operator
      channel: stable-v1
      namespace: cert-manager-operator
    leader-worker-set:
      channel: stable-v1.0
      namespace: openshift-lws-operator
      operatorGroup: leader-worker-set
      targetNamespaces: [openshift-lws-operator]
      dependsOn: [cert-manager]
    connectivity-link:
      package: rhcl-operator
      channel: stable
      namespace: kuadrant-system
      subscription: kuadrant-operator
      operatorGroup: kuadrant-operator-group
      config:
        env: [{ name: AUTH_SERVICE_TIMEOUT, value: 2s }]
      dependsOn: [gateway-class]
    openshift-ai:
      package: rhods-operator
      channel: stable-3.x
      namespace: redhat-ods-operator
      subscription: rhoai3-operator
      operatorGroup: rhoai3-operatorgroup
  keelson:manifests:
    gateway-class:
      objects:
        - apiVersion: gateway.networking.k8s.io/v1
          kind: GatewayClass
          metadata: { name: openshift-default }
          spec: { controllerName: openshift.io/gateway-controller/v1 }
      ready:
        - { kind: GatewayClass, name: openshift-default, condition: Accepted }
    worker-sets:
      dependsOn: [leader-worker-set]
      objects:
        - apiVersion: operator.openshift.io/v1
          kind: LeaderWorkerSetOperator
          metadata: { name: cluster }
          spec: { managementState: Managed }
      ready:
        - { kind: LeaderWorkerSetOperator, name: cluster, condition: Available }
    kuadrant:
      dependsOn: [connectivity-link]
      objects:
        - apiVersion: kuadrant.io/v1beta1
          kind: Kuadrant
          metadata: { name: kuadrant, namespace: kuadrant-system }
      ready:
        - { kind: Kuadrant, name: kuadrant, namespace: kuadrant-system, condition: Ready }
    gateway:
      dependsOn: [gateway-class]
      files: [examples/maas/gateway.yaml]
    data-science:
      dependsOn: [openshift-ai, worker-sets, kuadrant, gateway]
      timeout: 20m
      objects:
        - apiVersion: datasciencecluster.opendatahub.io/v2
          kind: DataScienceCluster
          metadata: { name: default-dsc }
          spec:
            components:
              dashboard: { managementState: Managed }
              kserve:
                managementState: Managed
                modelsAsService: { managementState: Managed }
      ready:
        - { kind: DataScienceCluster, name: default-dsc, jsonPath: .status.phase, equals: Ready }

# The port of helmfile.yaml. Its two SOPS files open with SOPS_AGE_KEY_FILE=examples/helmfile/example-key.txt.
config:
  kubernetes:context: edge
  keelson:vars:
    domain: edge.example.com

  keelson:releases:
    cert-manager:
      namespace: cert-manager
      chart: { name: "oci://quay.io/jetstack/charts/cert-manager", version: v1.20.3 }
      values:
        crds: { enabled: true }

    traefik:
      namespace: traefik
      chart: { repo: "https://traefik.github.io/charts", name: traefik, version: "40.3.0" }
      dependsOn: [cert-manager, storage]
      crds: upgrade
      onFailure: rollback
      valuesFiles: [examples/helmfile/values/traefik.yaml, examples/helmfile/values/traefik.sops.yaml]
      patches:
        - target: { kind: Deployment, name: traefik }
          patch: [{ op: remove, path: /spec/template/spec/securityContext/runAsUser }]

  keelson:manifests:
    storage:
      files:
        - url: https://raw.githubusercontent.com/rancher/local-path-provisioner/v0.0.37/deploy/local-path-storage.yaml
          sha256: 9781b39c24f3f651bd6d6e41b561e04e4904bbdb6d4f8c7a6009df3a702dcd65

    issuers:
      dependsOn: [cert-manager]
      namespace: cert-manager
      files: [examples/helmfile/manifests]

    policies:
      namespace: traefik
      files: [examples/helmfile/policies/*.yaml]

    status-page:
      dependsOn: [traefik]
      namespace: status-page
      kustomize: examples/helmfile/kustomize/edge

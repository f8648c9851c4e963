# The starting point. Pulumi.edge.yaml beside it installs the same platform.
repositories:
  - { name: traefik, url: "https://traefik.github.io/charts" }

helmDefaults: { wait: true }

releases:
  - name: cert-manager
    namespace: cert-manager
    chart: oci://quay.io/jetstack/charts/cert-manager
    version: v1.20.3
    values:
      - crds: { enabled: true }
    hooks:
      - { events: [postsync], command: kubectl, args: [apply, --recursive, -f, manifests] }

  - name: traefik
    namespace: traefik
    chart: traefik/traefik
    version: 40.3.0
    needs: [cert-manager/cert-manager]
    atomic: true
    values: [values/traefik.yaml]
    secrets: [values/traefik.sops.yaml]
    jsonPatches:
      - target: { group: apps, version: v1, kind: Deployment, name: traefik }
        patch: [{ op: remove, path: /spec/template/spec/securityContext/runAsUser }]
    hooks:
      - events: [presync]
        command: sh
        args: [-c, "helm show crds traefik/traefik --version 40.3.0 | kubectl apply --server-side -f -"]
      - events: [presync]
        command: kubectl
        args: [apply, -f, "https://raw.githubusercontent.com/rancher/local-path-provisioner/v0.0.37/deploy/local-path-storage.yaml"]
      - { events: [postsync], command: sh, args: [-c, "cat policies/*.yaml | kubectl apply -n traefik -f -"] }

  - { name: status-page, namespace: status-page, chart: ./kustomize/edge, needs: [traefik/traefik] }

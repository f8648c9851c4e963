# ballast owns a CRD, ballasts.demo.keelson.dev.
schema: olm.package
name: ballast
defaultChannel: stable
---
schema: olm.channel
package: ballast
name: stable
entries:
  - { name: ballast.v0.9.0 }
---
schema: olm.bundle
package: ballast
name: ballast.v0.9.0
image: images.invalid/ballast-bundle:0.9.0
properties:
  - { type: olm.package, value: { packageName: ballast, version: 0.9.0 } }
  - { type: olm.gvk, value: { group: demo.keelson.dev, version: v1, kind: Ballast } }
  - type: olm.csv.metadata
    value:
      annotations:
        operatorframework.io/suggested-namespace: ballast-system

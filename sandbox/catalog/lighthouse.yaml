# lighthouse can only watch all namespaces, so it suits openshift-operators.
schema: olm.package
name: lighthouse
defaultChannel: stable
---
schema: olm.channel
package: lighthouse
name: stable
entries:
  - { name: lighthouse.v2.4.0 }
---
schema: olm.bundle
package: lighthouse
name: lighthouse.v2.4.0
image: images.invalid/lighthouse-bundle:2.4.0
properties:
  - { type: olm.package, value: { packageName: lighthouse, version: 2.4.0 } }
  - type: olm.csv.metadata
    value:
      installModes:
        - { type: AllNamespaces, supported: true }

# bilge-pump requires ballast, which OLM installs with it.
schema: olm.package
name: bilge-pump
defaultChannel: stable
---
schema: olm.channel
package: bilge-pump
name: stable
entries:
  - { name: bilge-pump.v1.0.0 }
---
schema: olm.bundle
package: bilge-pump
name: bilge-pump.v1.0.0
image: images.invalid/bilge-pump-bundle:1.0.0
properties:
  - { type: olm.package, value: { packageName: bilge-pump, version: 1.0.0 } }
  - { type: olm.package.required, value: { packageName: ballast, versionRange: ">=0.9.0" } }

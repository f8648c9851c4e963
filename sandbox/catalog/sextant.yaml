# sextant has versions to pin. The head of `fast` jumps over everything before it.
schema: olm.package
name: sextant
defaultChannel: stable
---
schema: olm.channel
package: sextant
name: stable
entries:
  - { name: sextant.v1.0.0 }
  - { name: sextant.v1.1.0, replaces: sextant.v1.0.0 }
  - { name: sextant.v1.2.0, replaces: sextant.v1.1.0 }
  - { name: sextant.v1.3.0, replaces: sextant.v1.2.0 }
---
schema: olm.channel
package: sextant
name: fast
entries:
  - { name: sextant.v1.3.0 }
  - { name: sextant.v2.0.0, replaces: sextant.v1.3.0, skipRange: ">=1.0.0 <2.0.0" }
---
schema: olm.bundle
package: sextant
name: sextant.v1.0.0
image: images.invalid/sextant-bundle:1.0.0
properties:
  - { type: olm.package, value: { packageName: sextant, version: 1.0.0 } }
---
schema: olm.bundle
package: sextant
name: sextant.v1.1.0
image: images.invalid/sextant-bundle:1.1.0
properties:
  - { type: olm.package, value: { packageName: sextant, version: 1.1.0 } }
---
schema: olm.bundle
package: sextant
name: sextant.v1.2.0
image: images.invalid/sextant-bundle:1.2.0
properties:
  - { type: olm.package, value: { packageName: sextant, version: 1.2.0 } }
---
schema: olm.bundle
package: sextant
name: sextant.v1.3.0
image: images.invalid/sextant-bundle:1.3.0
properties:
  - { type: olm.package, value: { packageName: sextant, version: 1.3.0 } }
---
schema: olm.bundle
package: sextant
name: sextant.v2.0.0
image: images.invalid/sextant-bundle:2.0.0
properties:
  - { type: olm.package, value: { packageName: sextant, version: 2.0.0 } }

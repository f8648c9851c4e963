apiVersion: v2
name: ovn
description: A miniature of the oldest OVN chart, whose two controller DaemonSets have `type` in their selectors.
version: 0.1.4
appVersion: v23.3.0

apiVersion: v2
name: ovn
description: A miniature of the current OVN chart, with its object names, selectors and value keys.
version: 1.1.0
appVersion: v23.3.0

apiVersion: v2
name: cilium
description: A miniature of Cilium's chart for the sandbox, with its object names, selectors and value keys. It moves no packets.
version: 1.19.4
appVersion: 1.19.4

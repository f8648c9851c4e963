apiVersion: v2
name: flannel
description: A miniature of flannel's chart for the sandbox, with its object names, selectors and value keys. It moves no packets.
version: v0.28.9
appVersion: v0.28.9

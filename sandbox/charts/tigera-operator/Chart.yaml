apiVersion: v2
name: tigera-operator
description: A miniature of Calico's chart for the sandbox, with its object names, selectors and value keys. The sandbox stands in for the operator.
version: v3.30.3
appVersion: v3.30.3

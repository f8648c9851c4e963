resources: [../base]
replicas:
  - { name: status-page, count: 2 }

# One allreduce over 256 nodes, each with a port on 8 optical switches.
fabric:
  nodes: 256
  switches: 8
  bandwidth: 100 Gbps # of one port
  reconfiguration: 200 us
  latency: 20 us
collectives:
  - kind: allreduce
    size: 32 MB

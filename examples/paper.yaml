# The SWOT paper's own example: 1140 us, against 1480 us for the strawman.
# wiring.csv plugs these nodes into two 16x16 switches.
fabric:
  nodes: 8
  switches: 2
  bandwidth: 50 GB/s
  reconfiguration: 0.2 ms
  latency: 20 us
collectives:
  - kind: allreduce
    size: 32 MB
    algorithm: halving_doubling

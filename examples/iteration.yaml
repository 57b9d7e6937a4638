# A training iteration of two layers on 64 nodes: tensor-parallel groups of 8 neighbours,
# and data-parallel groups across them. `delay` is the compute before each collective.
fabric:
  nodes: 64
  switches: 4
  bandwidth: 200 Gbps
  reconfiguration: 200 us
  latency: 5 us
start: repeat
collectives:
  - &activations
    name: forward 1
    kind: allreduce
    size: 32 MiB
    dtype: bfloat16
    groups: {size: 8}
    delay: 1.5 ms
  - {<<: *activations, name: forward 2}
  - {<<: *activations, name: backward 2, delay: 3 ms}
  - &gradients
    name: gradients 2
    kind: allreduce
    size: 64 MiB
    groups: {size: 8, stride: 8}
  # The last layer's gradients travel while the first layer's are computed.
  - {<<: *activations, name: backward 1, delay: 3 ms, after: [2]}
  - {<<: *gradients, name: gradients 1}
  - {name: optimizer, kind: compute, delay: 1 ms, after: [3, 5]}

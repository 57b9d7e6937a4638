# 32 servers of 8 GPUs. No switch takes all 256, so each rail joins the GPUs
# that have the same place in their servers, through two switches of 32 ports.
fabric:
  nodes: 256
  servers: {size: 8, bandwidth: 450 GB/s, latency: 2 us}
  switches:
    - {rails: 8, count: 2}
  preset: lightmatter
  link_up: 100 us
  bandwidth: 200 Gbps
  latency: 5 us
collectives:
  - kind: allreduce
    size: 256 MiB
    dtype: bfloat16

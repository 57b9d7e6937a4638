# 16 GPUs, each with a 200 Gbps port on each of four optical circuit switches.
nodes: 16
switches: 4
bandwidth: 200 Gbps
reconfiguration: 200 us
latency: 5 us

"""How large a job or a schedule may be."""

NODES = 16_384
SWITCHES = 1_024
COLLECTIVES = 20_000
STEPS = 500_000
PIECES = 4_000_000
MATRIX_SIDE = 1_024
BYTES = 2**46
TIME_US = 86_400e6
SCHEDULE_US = 1e24  # far above any job's time, and far below where sums of floats overflow
TABLE_CELLS = 2**26
JOB_FILE_BYTES = 2**28
SCHEDULE_FILE_BYTES = 2**30
YAML_VALUES = 20_000_000

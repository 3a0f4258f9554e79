# The chart's values for the demo and the tutorial.
config:
  nodeChanges: warn
  placements:
    fast: {require: disk=ssd, spread: zone=even}

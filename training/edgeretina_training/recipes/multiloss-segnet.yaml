# The multiloss paper's network and loss. Reads `av`. docs/papers.md has our choices, and the paper's optimiser.
task: vessels
steps: 4000
batch_size: 6
learning_rate: 0.003
validations: 2
pretrained: false
rounding_noise: 1.0  # or int8's rounding moves the maxima that the decoder unpools to
settings:
  backbone: segnet
  decoder_widths: [128, 64, 32]  # SegNet's own are [256, 128, 64]
  crop_px: 128
  balancing: 0.2  # the paper's 1.0 makes vessels far too wide
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  enhanced_labels: true

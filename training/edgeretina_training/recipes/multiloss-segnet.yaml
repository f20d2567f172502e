# The multiloss paper's network, loss and optimiser. Reads `av`. docs/papers.md has our choices.
task: vessels
steps: 20000
batch_size: 4
learning_rate: 0.1
weight_decay: 0.0
optimiser: sgd
schedule: constant
pretrained: false
settings:
  backbone: segnet
  decoder_widths: [64, 32, 16]  # SegNet's own are [256, 128, 64]
  crop_px: 128
  balancing: 1.0
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  enhanced_labels: true

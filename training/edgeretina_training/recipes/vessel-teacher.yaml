# A slow, accurate teacher for `vessels`: ResNet-18 for the detail, and DINOv2-Small for the whole photo.
task: vessels
steps: 2500
batch_size: 8
learning_rate: 0.002
rate_factors: {encoder.context.: 0.03, encoder.detail.: 0.5}
validations: 3
settings:
  backbone: resnet18.a1_in1k+vit_small_patch14_dinov2.lvd142m
  decoder_widths: [160, 96, 48]
  crop_px: 768
  balancing: 0.1
  class_emphasis: 1.0
  segment_weight: 1.0
  max_length_px: 48
  search_radius_px: 3
  lesions: true
  lesion_share: 0.25
  graded_share: 0.375
  pasted_share: 0.3

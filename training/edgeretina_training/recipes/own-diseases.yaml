# Your own classes, from the 0/1 columns or a column of diagnoses. Give --start-from training/pretrained/diseases.
task: diseases
steps: 600
batch_size: 16
learning_rate: 0.0004
validations: 4
rounding_noise: 1.5
settings:
  backbone: mobilenetv3_large_100.ra_in1k
  backbone_options: {act_layer: relu}
  size_px: 384
  classes: []
  calm_after: 0
  calm_share: 0.35
  balancing: 0.25
  twins: 3
  threshold_folds: 3

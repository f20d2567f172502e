# The Retinal ViT paper's network, started from the first four blocks of DINOv2. docs/papers.md has our choices.
task: diseases
steps: 900
batch_size: 16
learning_rate: 0.0001
weight_decay: 0.02
validations: 3
settings:
  backbone: vit_small_patch14_dinov2.lvd142m
  class_token: true
  depth: 4
  heads: 16
  size_px: 224
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other]
  positive_weight: 0.25
  calm_after: 0
  calm_share: 0.35

# The Retinal ViT paper's network and optimiser: 100 epochs of ODIR. docs/papers.md has our choices.
task: diseases
steps: 55000
batch_size: 8
learning_rate: 0.0001
weight_decay: 0.02
schedule: constant
validations: 50
pretrained: false
settings:
  backbone: vit_small_patch16_224
  class_token: true
  depth: 4
  heads: 16
  size_px: 224
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other]
  positive_weight: 0.5
  calm_after: 0

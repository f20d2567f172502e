# The Retinal ViT at phone size: the first four blocks of ImageNet's ViT-Tiny.
task: diseases
steps: 2500
batch_size: 16
learning_rate: 0.0003
validations: 3
settings:
  backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k
  class_token: true
  depth: 4
  size_px: 224
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other]
  positive_weight: 0.25
  calm_after: 0
  calm_share: 0.35

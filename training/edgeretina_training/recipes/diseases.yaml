# Fifteen classes for each eye. Reads a diagnosis in words, `dr_grade`, `edema_risk`, or a 0/1 column named after
# each class. Give --teacher a run of `disease-teacher`.
task: diseases
steps: 600
batch_size: 96
learning_rate: 0.00005
validations: 1
seed: 1
quantization_aware: true
agreement_weight: 40
settings:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  colour_weight: 2
  size_px: 448
  classes: [normal, diabetic_retinopathy, glaucoma, cataract, amd, hypertensive_retinopathy, myopia, other, referable_dr,
            severe_dr, proliferative_dr, macular_edema, maculopathy, vascular_occlusion, retinal_detachment]
  optional_classes: [severe_dr, proliferative_dr, macular_edema, maculopathy, vascular_occlusion, retinal_detachment]
  helper_classes: [epiretinal_membrane, drusen, myelinated_fibres, media_opacity]
  presume_healthy: true
  balancing: 0.2
  source_balancing: 0.25
  source_offsets: 0.7
  camera_strength: 1.0
  calm_after: 0
  calm_share: 0.35
  drawn_lesions: 0.05
  drawn_patches: 0.04
  drawn_haze: 0.02
  twins: 8
earlier_stages:
  - {steps: 6000, learning_rate: 0.002, validations: 4, seed: 0, quantization_aware: false, rounding_noise: 2,
     settings: {mimic_width: 384}}

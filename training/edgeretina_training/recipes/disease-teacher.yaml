# A slow, accurate teacher for `diseases`: all of DINOv2-Small, fine-tuned. It is not made to be exported.
task: diseases
steps: 2500
batch_size: 64
learning_rate: 0.001
rate_factors: {encoder.: 0.008}
validations: 4
settings:
  backbone: vit_small_patch14_dinov2.lvd142m
  backbone_options: {img_size: 448}
  normalise: true
  colour_weight: 4
  drop_path: 0.1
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

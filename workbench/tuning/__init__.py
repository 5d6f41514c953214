"""Training backbones: SwAV pretraining, fine-tuning and distillation."""

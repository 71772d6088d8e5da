"""A pretrained encoder with linear heads. Only `model` and `fine_tuning` import torch, an optional extra."""

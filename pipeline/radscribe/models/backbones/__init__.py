"""Pretrained image networks from timm, transformers and open_clip, behind one interface."""

"""Pooled features of one picture from timm's own networks: timm_features.py PICTURE.npy"""

import json
import sys

import numpy as np
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional

torch.set_grad_enabled(False)
pixels = (np.load(sys.argv[1]) / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
batch = torch.tensor(pixels, dtype=torch.float32).permute(2, 0, 1)[None]


def pooled(maps):
    return torch.cat([each for m in maps for each in (m.mean((2, 3))[0], m.std((2, 3), correction=0)[0])]).tolist()


def mobilenet():
    network = timm.create_model(
        "mobilenetv3_large_100.ra_in1k", pretrained=True, features_only=True, out_indices=(1, 2, 3)
    )
    return pooled(network.eval()(batch))


def dinov2(taps):
    """Meta's weights under timm's names. Positions are resampled as DINOv2 does it, without antialiasing."""
    weights = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    network = timm.create_model("vit_small_patch14_dinov2", img_size=batch.shape[2:]).eval()
    positions = weights["embeddings.position_embeddings"]
    table = positions[:, 1:].reshape(1, 37, 37, -1).permute(0, 3, 1, 2)
    table = functional.interpolate(table, network.patch_embed.grid_size, mode="bicubic").flatten(2).transpose(1, 2)
    state = {"cls_token": weights["embeddings.cls_token"], "pos_embed": torch.cat([positions[:, :1], table], 1)}
    same = {"attn.proj": "attention.output.dense"} | {name: name for name in ("norm1", "norm2", "mlp.fc1", "mlp.fc2")}
    for part in ("weight", "bias"):
        state[f"patch_embed.proj.{part}"] = weights[f"embeddings.patch_embeddings.projection.{part}"]
        state[f"norm.{part}"] = weights[f"layernorm.{part}"]
        for number in range(12):
            ours, theirs = f"blocks.{number}", f"encoder.layer.{number}"
            state |= {f"{ours}.{a}.{part}": weights[f"{theirs}.{b}.{part}"] for a, b in same.items()}
            state |= {f"{ours}.ls{n}.gamma": weights[f"{theirs}.layer_scale{n}.lambda1"] for n in (1, 2)}
            thirds = [weights[f"{theirs}.attention.attention.{n}.{part}"] for n in ("query", "key", "value")]
            state[f"{ours}.attn.qkv.{part}"] = torch.cat(thirds)
    network.load_state_dict(state)
    maps = network.forward_intermediates(batch, [tap - 1 for tap in taps], output_fmt="NCHW", intermediates_only=True)
    return pooled(functional.layer_norm(m.movedim(1, -1), (384,), eps=1e-6).movedim(-1, 1) for m in maps)


print(json.dumps({"mobilenet": mobilenet(), "dinov2": dinov2((6, 9)), "dinov2-local": dinov2((5, 7))}))

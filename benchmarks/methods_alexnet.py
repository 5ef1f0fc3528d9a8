"""AlexNet from scratch, which the leak study set against VGG16. It uses the product's training loop."""

import torch
from torch import nn
from torchvision.models import alexnet

from roundsman.training.classifiers import ClassNetwork
from roundsman.training.pretrained import Scaling


class AlexNet(ClassNetwork):
    def __init__(self, backbone: str, side: int, classes: int) -> None:
        super().__init__()
        whole = alexnet(num_classes=classes)
        self.backbone, self.scaling = whole.features, Scaling()
        whole.classifier[1] = nn.Linear(self.describe(torch.zeros(1, side, side, 3)).numel(), 4096)
        self.top = nn.Sequential(nn.Flatten(), whole.classifier)

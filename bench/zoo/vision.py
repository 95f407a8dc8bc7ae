"""Classifiers and detectors."""

import itertools

import timm
import torch
from torch import nn
from torchvision import models
from torchvision.models import detection
from transformers import AutoModelForImageClassification, AutoModelForObjectDetection

from bench.zoo.case import Case, Function, picture

BATCH = {0: "batch"}


def _classifier(model: nn.Module) -> Case:
    return Case(model, [{"input": picture(batch, 224, 224)} for batch in (2, 1)], ["logits"], {"input": BATCH})


def _keep_signal(model: nn.Module) -> nn.Module:
    """Seeded weights at a scale that neither fades nor swells through the layers."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear | nn.ConvTranspose2d):
            nn.init.kaiming_normal_(layer.weight)
    return model


def resnet50() -> Case:
    return _classifier(timm.create_model("resnet50.a1_in1k", pretrained=True))


def vgg19() -> Case:
    return _classifier(_keep_signal(models.vgg19()))


def alexnet() -> Case:
    return _classifier(_keep_signal(models.alexnet()))


def vit() -> Case:
    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return _classifier(Function(model, lambda model, pixels: model(pixels).logits))


def resnet3d() -> Case:
    return Case(models.video.r3d_18(), [{"clip": picture(16, 112, 112).transpose(0, 1)[None]}], ["logits"])


def tiny_yolov2_float16() -> Case:
    layers: list[nn.Module] = []
    widths = [3, 16, 32, 64, 128, 256, 512, 1024, 1024]
    for index, (before, after) in enumerate(itertools.pairwise(widths)):
        layers += [nn.Conv2d(before, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.LeakyReLU(0.1)]
        if index < 5:
            layers.append(nn.MaxPool2d(2))
        elif index == 5:
            layers += [nn.ReplicationPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, stride=1)]
    model = _keep_signal(nn.Sequential(*layers, nn.Conv2d(1024, 125, 1)))
    return Case(model.half(), [{"image": picture(1, 416, 416).half()}], ["grid"])


def detr() -> Case:
    model = AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    pictures = [{"pixels": picture(1, *size)} for size in ((320, 416), (384, 288))]
    wrapped = Function(model, lambda model, pixels: model(pixels, return_dict=False)[:2])
    return Case(wrapped, pictures, ["logits", "boxes"], {"pixels": {2: "height", 3: "width"}})


def _detector(model: nn.Module, results: list[str], pictures: list[torch.Tensor]) -> Case:
    def detect(model: nn.Module, image: torch.Tensor) -> list[torch.Tensor]:
        found = model([image])[0]
        return [found[name] for name in results]

    free_axes = {name: {0: "objects"} for name in results}
    return Case(Function(model, detect), [{"image": each} for each in pictures], results, free_axes)


def ssd() -> Case:
    model = _keep_signal(detection.ssd300_vgg16(weights_backbone=None, num_classes=21, detections_per_img=10))
    model.transform.image_std = [1, 1, 1]  # Trained weights would expect 0 to 255.
    return _detector(model, ["boxes", "labels", "scores"], [picture(1, 300, 300)[0]])


def _region_network(architecture: str) -> nn.Module:
    """A trained backbone under seeded heads, whose scores are spread widely enough to have no near ties."""
    model = models.get_model(
        architecture, weights_backbone=None, min_size=384, rpn_post_nms_top_n_test=200, box_detections_per_img=10
    )
    model.backbone.body.load_state_dict(timm.create_model("resnet50.a1_in1k", pretrained=True).state_dict(), False)
    for layer in (model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score):
        nn.init.kaiming_normal_(layer.weight)
    model.roi_heads.score_thresh = 0
    return model.eval()


def faster_rcnn() -> Case:
    return _detector(
        _region_network("fasterrcnn_resnet50_fpn"), ["boxes", "labels", "scores"], [picture(1, 384, 512)[0]]
    )


def mask_rcnn() -> Case:
    """Its threshold lies between the best scores of two pictures, so it finds objects in one and none in the other."""
    model = _region_network("maskrcnn_resnet50_fpn")
    pictures = [picture(1, 384, 512)[0], torch.full((3, 384, 512), 0.5)]
    with torch.no_grad():
        ranked = sorted(((float(model([each])[0]["scores"][0]), each) for each in pictures), key=lambda pair: -pair[0])
    model.roi_heads.score_thresh = (ranked[0][0] + 3 * ranked[1][0]) / 4
    return _detector(model, ["boxes", "labels", "scores", "masks"], [each for _, each in ranked])

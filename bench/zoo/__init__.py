"""Well-known architectures as ONNX model-test folders, with ONNX Runtime's outputs as the expected ones."""

# Functions of `vision` and `language`, and Piper. With "_dynamo" a model goes through PyTorch's newer exporter, which
# alone can write Whisper's decoder.
NAMES = [
    "resnet50",
    "resnet50_dynamo",
    "vgg19",
    "alexnet",
    "resnet3d",
    "ssd",
    "faster_rcnn",
    "mask_rcnn",
    "tiny_yolov2_float16",
    "vit",
    "vit_dynamo",
    "detr",
    "bert_squad",
    "bert_squad_dynamo",
    "gpt2_with_cache",
    "t5",
    "t5_dynamo",
    "whisper_dynamo",
    "wav2vec2",
    "piper",
]
